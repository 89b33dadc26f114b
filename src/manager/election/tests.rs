use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::*;

const TIMINGS: Timings = Timings {
    lease: Duration::from_secs(8),
    renew_deadline: Duration::from_secs(6),
    retry: Duration::from_secs(2),
};

fn seconds(n: u64) -> Duration {
    Duration::from_secs(n)
}

fn held(holder: &str, duration: i32) -> LeaseSpec {
    LeaseSpec {
        holder_identity: Some(holder.into()),
        lease_duration_seconds: Some(duration),
        lease_transitions: Some(4),
        ..LeaseSpec::default()
    }
}

#[test]
fn a_record_expires_by_its_own_duration_from_when_it_last_changed() {
    let start = Instant::now();
    let mut me = Candidate::new("me".into(), TIMINGS, start);
    me.observe(Some(held("other", 15)), start);
    me.observe(Some(held("other", 15)), start + seconds(5));
    assert_eq!(me.next(start + seconds(14)), Move::Wait(start + seconds(15)));
    me.observe(None, start + seconds(6));
    assert_eq!(me.next(start + seconds(14)), Move::Wait(start + seconds(15)), "deleting frees nothing");
    assert_eq!(me.next(start + seconds(15)), Move::Claim);
    me.observe(Some(held("", 15)), start);
    assert_eq!(me.next(start), Move::Claim);
}

#[test]
fn records_are_written_as_client_go_writes_them() {
    let (start, wall) = (Instant::now(), Timestamp::UNIX_EPOCH);
    let mut me =
        Candidate::new("me".into(), Timings { lease: Duration::from_millis(7100), ..TIMINGS }, start);
    assert_eq!(me.claim(wall).lease_transitions, Some(0));
    me.observe(Some(held("other", 0)), start);
    assert_eq!(me.release(wall), None);
    let taken = me.claim(wall);
    assert_eq!((taken.lease_transitions, taken.lease_duration_seconds), (Some(5), Some(8)));
    me.claimed(taken.clone(), start);
    let renewed = me.claim(Timestamp::MAX);
    assert_ne!(renewed.renew_time, taken.renew_time);
    assert_eq!(LeaseSpec { renew_time: taken.renew_time.clone(), ..renewed }, taken);
    let freed = LeaseSpec { holder_identity: Some(String::new()), lease_duration_seconds: Some(1), ..taken };
    assert_eq!(me.release(wall), Some(freed));
}

#[test]
fn a_takeover_replaces_any_timestamp_and_keeps_unknown_fields() {
    let start = Instant::now();
    let theirs = json!({"holderIdentity": "other", "renewTime": "9999-12-31T23:59:59.999999Z", "novel": 1});
    let mut me = Candidate::new("me".into(), TIMINGS, start);
    me.observe(Some(serde_json::from_value(theirs).unwrap()), start);
    let taken = json!(me.claim(Timestamp::UNIX_EPOCH));
    assert_eq!(taken["renewTime"], "1970-01-01T00:00:00.000000Z");
    assert_eq!(taken["novel"], 1);
}

#[test]
fn a_leader_stops_at_the_deadline_or_when_replaced() {
    let start = Instant::now();
    let mut me = Candidate::new("me".into(), TIMINGS, start);
    me.claimed(me.claim(Timestamp::UNIX_EPOCH), start);
    assert_eq!(me.next(start), Move::Wait(start + TIMINGS.retry));
    assert_eq!(me.next(start + seconds(5)), Move::Claim);
    assert_eq!(me.next(start + seconds(6)), Move::Stop(Lost::Deadline(seconds(6))));
    me.observe(Some(held("other", 8)), start);
    assert_eq!(me.next(start), Move::Stop(Lost::Taken("other".into())));
}

#[test]
fn a_leader_goes_by_longer_timings_only_once_the_lease_shows_them() {
    let start = Instant::now();
    let mut me = Candidate::new("me".into(), TIMINGS, start);
    me.claimed(me.claim(Timestamp::UNIX_EPOCH), start);
    me.adopt(Timings::SINGLE_NODE);
    assert_eq!((me.next(start), me.leads_until()), (Move::Claim, Some(start + seconds(6))));
    let record = me.claim(Timestamp::UNIX_EPOCH);
    assert_eq!(record.lease_duration_seconds, Some(270));
    me.claimed(record, start);
    assert_eq!(
        (me.next(start), me.leads_until()),
        (Move::Wait(start + seconds(60)), Some(start + seconds(240)))
    );
}

/// A replica in the simulation, with a wall clock of its own and one write in flight at most.
struct Replica {
    candidate: Candidate,
    skew: SignedDuration,
    /// The version of the record that it last saw.
    version: usize,
    flight: Option<Flight>,
    frozen_until: Instant,
}

struct Flight {
    record: LeaseSpec,
    sent_at: Instant,
    fate: Fate,
}

#[derive(PartialEq)]
enum Fate {
    OnItsWay,
    Confirmed,
    /// It was refused, or the answer was lost.
    Failed,
}

struct Simulation {
    rng: fastrand::Rng,
    start: Instant,
    now: Instant,
    /// Every version of the record. The first is "no Lease".
    history: Vec<Option<LeaseSpec>>,
    born: usize,
}

impl Simulation {
    fn replica(&mut self) -> Replica {
        self.born += 1;
        let mut replica = Replica {
            candidate: Candidate::new(format!("replica-{}", self.born), TIMINGS, self.now),
            skew: SignedDuration::from_secs(self.rng.i64(-100_000..100_000)),
            version: 0,
            flight: None,
            frozen_until: self.now,
        };
        self.show(&mut replica, self.history.len() - 1);
        replica
    }

    fn show(&self, replica: &mut Replica, version: usize) {
        replica.version = version;
        replica.candidate.observe(self.history[version].clone(), self.now);
    }

    /// With `stormy`, messages are late, stale or lost, and replicas freeze, crash and resign.
    fn step(&mut self, replica: &mut Replica, stormy: bool) {
        let mut mishap = |one_in: u32| stormy && self.rng.u32(..one_in) == 0;
        let late = mishap(2);
        let lost = mishap(8);
        let freezes = mishap(60);
        let crashes = mishap(200);
        let resigns = mishap(100);
        let latest = self.history.len() - 1;
        // The network delivers even while the sender is frozen.
        if let Some(flight) = replica.flight.as_mut().filter(|flight| flight.fate == Fate::OnItsWay && !late)
        {
            flight.fate = Fate::Failed;
            if replica.version == latest {
                self.history.push(Some(flight.record.clone()));
                if !lost {
                    replica.version += 1;
                    flight.fate = Fate::Confirmed;
                }
            }
            return;
        }
        if freezes {
            replica.frozen_until = self.now + seconds(self.rng.u64(..20));
        }
        if self.now < replica.frozen_until || late {
            return;
        }
        let wall = Timestamp::UNIX_EPOCH + (self.now - self.start) + replica.skew;
        match (replica.candidate.next(self.now), replica.flight.take()) {
            (Move::Stop(_), _) => *replica = self.replica(),
            _ if crashes => *replica = self.replica(),
            (_, Some(flight)) if flight.fate == Fate::Confirmed => {
                replica.candidate.claimed(flight.record, flight.sent_at);
            }
            (_, Some(_)) => self.show(replica, latest),
            _ if resigns => {
                self.show(replica, latest);
                self.history.extend(replica.candidate.release(wall).map(Some));
                *replica = self.replica();
            }
            (Move::Claim, None) => {
                replica.flight = Some(Flight {
                    record: replica.candidate.claim(wall),
                    sent_at: self.now,
                    fate: Fate::OnItsWay,
                });
            }
            (Move::Wait(_), None) if replica.candidate.leads_until().is_none() => {
                let version = if lost { self.rng.usize(..=latest) } else { latest };
                self.show(replica, version);
            }
            (Move::Wait(_), None) => {}
        }
    }
}

#[test]
fn in_thousands_of_schedules_two_never_lead_and_calm_elects_one() {
    let mut takeovers = 0;
    for seed in 0..3000 {
        let start = Instant::now();
        let mut world = Simulation {
            rng: fastrand::Rng::with_seed(seed),
            start,
            now: start,
            history: vec![None],
            born: 0,
        };
        let mut replicas = [world.replica(), world.replica(), world.replica()];
        let mut ever_led = BTreeSet::new();
        for tick in 0..600 {
            world.now += Duration::from_millis(world.rng.u64(1..400));
            let stormy = tick < 400;
            let turn = if stormy { world.rng.usize(..3) } else { tick % 3 };
            world.step(&mut replicas[turn], stormy);
            let leading: Vec<_> =
                replicas.iter().filter(|r| r.candidate.leads_until() > Some(world.now)).collect();
            assert!(leading.len() <= 1, "seed {seed}, tick {tick}: two leaders");
            assert!(tick < 599 || leading.len() == 1, "seed {seed}: no leader after the storm");
            ever_led.extend(leading.iter().map(|replica| replica.candidate.identity().to_owned()));
        }
        takeovers += ever_led.len() - 1;
    }
    assert!(takeovers > 3000, "the schedules are too tame: {takeovers} takeovers");
}
