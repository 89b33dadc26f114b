//! Refuses what is past a limit from the parser's events, before any of it is built.

use std::collections::HashMap;

use serde_saphyr::granit_parser::Event;

use super::{Cause, Limits};

/// No API server takes a larger object.
pub const OBJECT_SIZE_LIMIT: usize = 4 << 20;
/// A mapping takes twenty times the memory of another node. A key and its value make it three nodes.
const NODES_FOR_EACH_MAPPING: usize = 3;

/// Its limits are for all the files that it reads, together.
pub struct Meter {
    pub(super) limits: Limits,
    total: Size,
    /// The collections that have begun, each with its anchor and the total before it.
    open: Vec<(Option<usize>, Size)>,
    anchored: HashMap<usize, Size>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    mappings: usize,
    /// Of the scalars, as JSON.
    bytes: usize,
}

impl Meter {
    pub fn new(limits: Limits) -> Self {
        Self { limits, total: Size::default(), open: Vec::new(), anchored: HashMap::new() }
    }

    pub(super) fn count(&mut self, event: &Event<'_>) -> Result<(), Cause> {
        let node = Size { nodes: 1, ..Size::default() };
        match event {
            Event::Scalar(text, ..) if text.len() > OBJECT_SIZE_LIMIT => {
                return Err(Cause::ValueTooLarge(OBJECT_SIZE_LIMIT));
            }
            Event::Scalar(text, ..) => {
                let size = Size { bytes: length_in_json(text), ..node };
                self.anchored.extend(event.anchor_id().map(|anchor| (anchor, size)));
                self.total.add(size);
            }
            Event::Alias(anchor) => self.total.add(self.anchored.get(anchor).copied().unwrap_or(node)),
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                self.open.push((event.anchor_id(), self.total));
                self.total.add(Size { mappings: matches!(event, Event::MappingStart(..)).into(), ..node });
            }
            Event::MappingEnd | Event::SequenceEnd => {
                if let Some((Some(anchor), before)) = self.open.pop() {
                    self.anchored.insert(anchor, self.total.since(before));
                }
            }
            _ => {}
        }
        self.breach().map_or(Ok(()), Err)
    }

    fn breach(&self) -> Option<Cause> {
        let Limits { depth, nodes, bytes } = self.limits;
        // Memory has room for the most text or for the most mappings, and not for both.
        let share = if self.total.bytes > bytes / 3 { 4 } else { 1 };
        let mappings = nodes / NODES_FOR_EACH_MAPPING / share;
        if self.open.len() > depth {
            Some(Cause::TooDeep(depth))
        } else if self.total.nodes > nodes {
            Some(Cause::TooManyNodes(nodes))
        } else if self.total.mappings > mappings {
            Some(Cause::TooManyMappings(mappings))
        } else if self.total.bytes > bytes {
            Some(Cause::TooLarge(bytes))
        } else {
            None
        }
    }
}

impl Size {
    fn add(&mut self, other: Self) {
        self.nodes += other.nodes;
        self.mappings += other.mappings;
        self.bytes += other.bytes;
    }

    fn since(self, before: Self) -> Self {
        Self {
            nodes: self.nodes - before.nodes,
            mappings: self.mappings - before.mappings,
            bytes: self.bytes - before.bytes,
        }
    }
}

fn length_in_json(text: &str) -> usize {
    let mut length = 0;
    for byte in text.as_bytes() {
        length += match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            0..0x20 => 6,
            _ => 1,
        };
    }
    length
}
