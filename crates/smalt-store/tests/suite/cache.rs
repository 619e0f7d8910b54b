//! The cache is exact: whatever its size, reads give what they would give without it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use smalt_store::{Commit, Database, Key, Result, Step, Visitor, count};
use tokio::task::JoinSet;

use crate::key;

const ROUNDS: u64 = 400;
const KEYS: u32 = 600;

type Rows = BTreeMap<Key, Bytes>;

fn any_key(random: &mut StdRng) -> Key {
    key(&format!("k{:04}", random.random_range(..KEYS)))
}

/// Values from a few bytes to more than a page, and deletes.
fn writes(round: u64) -> Vec<(Key, Option<Bytes>)> {
    let mut random = StdRng::seed_from_u64(round);
    let write = |_| {
        let length = [0, 10, 300, 300, 2000, 20_000][random.random_range(..6_usize)];
        (any_key(&mut random), random.random_bool(0.7).then(|| vec![round as u8; length].into()))
    };
    (0..=round % 20).map(write).collect()
}

#[derive(Default)]
struct All(Rows);

impl Visitor for All {
    fn visit(&mut self, key: &[u8], value: &[u8]) -> Result<Step> {
        assert!(self.0.last_key_value().is_none_or(|(last, _)| **last < *key));
        self.0.insert(key.into(), Bytes::copy_from_slice(value));
        Ok(Step::Next)
    }
}

/// Reads at random until the last round shows, and compares each snapshot with the state of its round.
async fn read(database: Database, states: Arc<Vec<Rows>>, answered: Arc<AtomicU64>, seed: u64) {
    let (mut random, mut newest) = (StdRng::seed_from_u64(seed), 0);
    while newest < ROUNDS {
        let (wanted, ends) = (any_key(&mut random), [any_key(&mut random), any_key(&mut random)]);
        let range = ends.iter().min().unwrap().clone()..ends.iter().max().unwrap().clone();
        let (keys, least) = (vec![key("round"), wanted.clone()], newest.max(answered.load(SeqCst)));
        let (entries, rows) = if random.random() {
            let (entries, All(rows)) = database.keys.scan(keys, vec![range.clone()], All::default()).await.unwrap();
            (entries, Some(rows))
        } else {
            (database.keys.read(smalt_store::Read { keys, scan: None }).await.unwrap().entries, None)
        };
        newest = count(entries[0].as_ref().map(|entry| &*entry.value)).cast_unsigned();
        assert!(newest >= least, "round {newest} was read after round {least}");
        let state = &states[newest as usize];
        assert_eq!(entries[1].as_ref().map(|entry| &entry.value), state.get(&wanted));
        assert!(rows.is_none_or(|rows| rows.iter().eq(state.range(range))), "a scan differs in round {newest}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reads_beside_a_writer_are_the_same_with_any_cache_or_none() {
    let mut states = vec![Rows::new()];
    for round in 1..=ROUNDS {
        let mut state = states.last().unwrap().clone();
        for (key, value) in writes(round) {
            state.remove(&key);
            state.extend(value.map(|value| (key, value)));
        }
        states.push(state);
    }
    let states = Arc::new(states);
    for cache_bytes in [0, 40 << 10, 400 << 10, 64 << 20] {
        let folder = tempfile::tempdir().unwrap();
        let (database, answered) = (Database::open(folder.path(), cache_bytes).unwrap(), Arc::<AtomicU64>::default());
        let readers =
            JoinSet::from_iter((0..3).map(|seed| read(database.clone(), states.clone(), answered.clone(), seed)));
        for round in 1..=ROUNDS {
            let commit = Commit { writes: writes(round), additions: vec![(key("round"), 1)], ..Commit::default() };
            database.keys.commit(commit).await.unwrap();
            answered.store(round, SeqCst);
            if round % 100 == 0 {
                // This fills the pack, so SQLite takes it while the rounds go on.
                let filler = [Some(vec![0; 32 << 20].into()), None].map(|value| vec![(key("z"), value)]);
                for writes in filler {
                    database.keys.commit(Commit { writes, ..Commit::default() }).await.unwrap();
                }
            }
        }
        readers.join_all().await;
    }
}
