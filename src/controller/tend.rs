//! Creates the companions, and keeps our Secrets in step with their sources.
//!
//! It runs beside the other steps and not after them: a Cluster that is stuck deleting may be
//! waiting for exactly this rotation.

use serde_json::json;
use tokio::time::Instant;

use super::{
    Activity, Settings,
    companions::{self, Standing},
    decide::{self, Next, Site, Step},
    desired,
    observe::{self, Pair},
    report::Teller,
    retry::Key,
    write::{Write, Writer},
};
use crate::{
    k8s::{Kube, Query, Reader},
    notes::Notes,
    platform::Inputs,
    problem::Problem,
};

pub struct Tender {
    teller: Teller,
    pub writer: Writer,
}

impl Tender {
    pub fn new(kube: Kube, settings: Settings) -> Self {
        Self { teller: Teller::new(kube.clone()), writer: Writer::new(kube, settings) }
    }

    /// `Done` once there is nothing to write.
    pub async fn tend(&mut self, cached: Reader<'_>, site: &Site, pair: &Pair) -> Result<Activity, Problem> {
        let mut notes = Notes::default();
        let proposed = due(cached, cached, site, pair, &mut notes).await;
        self.teller.tell(notes, &pair.infra_cluster.query).await;
        let Some(proposed) = proposed? else {
            self.writer.retry.clear(Instant::now());
            return Ok(Activity::Done);
        };
        let key = Key::new(&proposed, &Inputs::default());
        let meanwhile = self.writer.meanwhile(key);
        if self.writer.is_waiting() {
            return meanwhile;
        }
        let Some((site, pair)) = self.writer.look_again(cached).await? else { return meanwhile };
        let live = due(cached, self.writer.live(), &site, &pair, &mut Notes::default()).await?;
        let Some((query, write)) = live.filter(|live| *live == proposed) else { return meanwhile };
        self.writer.write(key, &query, write).await
    }
}

async fn due(
    crds: Reader<'_>,
    objects: Reader<'_>,
    site: &Site,
    pair: &Pair,
    notes: &mut Notes,
) -> Result<Option<(Query, Write)>, Problem> {
    if decide::is_paused(&site.operator) {
        return Ok(None);
    }
    let mut all = companions::find(crds, objects, site.platform, pair).await?;
    // Someone else's InfraCluster may refer to anything, so it gets no companion from us.
    let may_create = match &pair.infra_cluster.object {
        Some(object) => desired::is_ours(&object.metadata),
        None => decide::next(site, pair) == Ok(Next::Do(Step::CreateInfraCluster)),
    };
    all.retain(|found| found.is_ours() || (may_create && found.object.is_none()));
    if all.is_empty() {
        return Ok(None);
    }
    let inputs = observe::inputs(objects, site.platform, &site.infrastructure).await?;
    let mut first = None;
    for found in all {
        let desired = found.desired(&inputs, pair, notes)?;
        let write = match (found.standing(desired.as_ref()), desired, &found.object) {
            (Standing::Missing, Some(desired), _) => found.creatable().map(|()| Write::Create(desired)),
            (Standing::Stale, Some(desired), Some(stored)) if found.is_secret() => Ok(Write::amend(
                &stored.metadata,
                "with the rotated credentials",
                json!({"data": desired.get("data")}),
            )),
            // This stops the Secret's write too: the old account must not get the new one's password.
            (Standing::Stale, ..) => return Err(found.outdated()),
            _ => continue,
        };
        first.get_or_insert(write.map(|write| (found.query, write)));
    }
    first.transpose()
}
