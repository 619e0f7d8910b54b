use bytes::Bytes;
use smalt_store::{Commit, Database, Entry, Outcome, Read, Result, Scan, Step, Version, Visitor};

use crate::{key, on_every_back_end};

on_every_back_end![
    a_commit_applies_its_writes_in_order,
    a_failed_check_writes_nothing,
    a_version_is_never_reused,
    a_scan_walks_its_ranges_and_obeys_the_visitor,
    one_of_many_racing_creators_wins,
    a_snapshot_never_shows_half_a_commit,
    long_keys_are_kept_apart_and_in_order,
    a_long_scan_misses_nothing_over_many_ranges,
    two_commits_cannot_each_miss_the_others_write,
    a_lasting_snapshot_ignores_later_commits,
];

pub async fn commit(
    database: &Database,
    checks: &[(&str, Option<Version>)],
    writes: &[(&str, Option<&str>)],
) -> Outcome {
    let checks = checks.iter().map(|&(name, version)| (key(name), version)).collect();
    let writes = writes.iter().map(|&(name, value)| (key(name), value.map(|text| text.to_owned().into()))).collect();
    database.keys.commit(Commit { checks, writes, ..Commit::default() }).await.unwrap()
}

pub async fn get(database: &Database, name: &str) -> Result<Option<Entry>> {
    Ok(database.keys.read(Read { keys: vec![key(name)], scan: None }).await?.entries.remove(0))
}

async fn value(database: &Database, name: &str) -> Option<Bytes> {
    get(database, name).await.unwrap().map(|entry| entry.value)
}

/// Gathers `key=value`, seeks from "b" to "f", and stops at "h".
#[derive(Default)]
struct Walk(Vec<String>);

impl Visitor for Walk {
    fn visit(&mut self, name: &[u8], value: &[u8]) -> Result<Step> {
        self.0.push(format!("{}={}", name.escape_ascii(), value.escape_ascii()));
        Ok(match name {
            b"b" => Step::Seek(key("f")),
            b"h" => Step::Stop,
            _ => Step::Next,
        })
    }
}

async fn walk(database: &Database, keys: &[&str], ranges: &[(&str, &str)]) -> (Vec<Option<Entry>>, Vec<String>) {
    let ranges = ranges.iter().map(|(start, end)| key(start)..key(end)).collect();
    let scan = Some(Scan { ranges, visitor: Box::new(Walk::default()) });
    let found = database.keys.read(Read { keys: keys.iter().map(|name| key(name)).collect(), scan }).await.unwrap();
    let visitor: Box<dyn std::any::Any> = found.visitor.unwrap();
    (found.entries, visitor.downcast::<Walk>().unwrap().0)
}

async fn a_commit_applies_its_writes_in_order(database: Database) {
    commit(&database, &[], &[("a", Some("1")), ("a", Some("2")), ("b", Some("1")), ("b", None), ("c", Some(""))]).await;
    assert_eq!(value(&database, "a").await.unwrap(), "2");
    assert_eq!(value(&database, "b").await, None);
    assert_eq!(value(&database, "c").await.unwrap(), "");
}

async fn a_failed_check_writes_nothing(database: Database) {
    let Outcome::Committed(version) = commit(&database, &[("a", None)], &[("a", Some("1"))]).await else { panic!() };
    assert_eq!(get(&database, "a").await.unwrap().unwrap().version, version);
    for check in [("a", None), ("a", Some(version + 1)), ("z", Some(version))] {
        assert_eq!(commit(&database, &[check], &[("b", Some("1"))]).await, Outcome::Conflict(key(check.0)));
        assert_eq!(value(&database, "b").await, None);
    }
    commit(&database, &[("a", Some(version)), ("z", None)], &[("b", Some("1"))]).await;
    assert_eq!(value(&database, "b").await.unwrap(), "1");
}

async fn a_version_is_never_reused(database: Database) {
    let Outcome::Committed(first) = commit(&database, &[], &[("a", Some("1"))]).await else { panic!() };
    commit(&database, &[], &[("a", None)]).await;
    commit(&database, &[], &[("a", Some("1"))]).await;
    assert_eq!(commit(&database, &[("a", Some(first))], &[("a", None)]).await, Outcome::Conflict(key("a")));
}

async fn a_scan_walks_its_ranges_and_obeys_the_visitor(database: Database) {
    commit(&database, &[], &["i", "h", "g", "f", "e", "d", "c", "b", "a"].map(|name| (name, Some("")))).await;
    assert_eq!(walk(&database, &[], &[("c", "e"), ("g", "g"), ("i", "z")]).await.1, ["c=", "d=", "i="]);
    assert_eq!(walk(&database, &[], &[("", "z")]).await.1, ["a=", "b=", "f=", "g=", "h="]);
    assert_eq!(walk(&database, &[], &[("b", "c"), ("d", "e"), ("e", "g")]).await.1, ["b=", "f="]);
}

async fn one_of_many_racing_creators_wins(database: Database) {
    let mut racers = tokio::task::JoinSet::new();
    for _ in 0..64 {
        let database = database.clone();
        racers.spawn(async move { commit(&database, &[("a", None)], &[("a", Some("mine"))]).await });
    }
    let outcomes = racers.join_all().await;
    assert_eq!(outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Committed(_))).count(), 1);
}

async fn a_snapshot_never_shows_half_a_commit(database: Database) {
    async fn write(database: &Database, round: u32) {
        let text = round.to_string();
        commit(database, &[], &["k", "x", "y"].map(|name| (name, Some(&*text)))).await;
    }
    write(&database, 0).await;
    let writing = database.clone();
    let writer = tokio::spawn(async move {
        for round in 1..300 {
            write(&writing, round).await;
        }
    });
    while !writer.is_finished() {
        let (entries, rows) = walk(&database, &["k"], &[("x", "xx"), ("y", "yy")]).await;
        let round = entries[0].as_ref().unwrap().value.escape_ascii();
        assert_eq!(rows, [format!("x={round}"), format!("y={round}")]);
    }
    writer.await.unwrap();
}

async fn long_keys_are_kept_apart_and_in_order(database: Database) {
    // Digits that no compression shortens to what an index holds.
    let stem =
        String::from_iter((0..700_u64).map(|number| format!("{:x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 28)));
    let mut names = Vec::from_iter(
        (0..60)
            .map(|number| format!("{stem}{number}"))
            .chain([1999, 2000, 2001].map(|length| stem[..length].to_owned())),
    );
    commit(&database, &[], &Vec::from_iter(names.iter().map(|name| (&**name, Some(&name[name.len() - 2..]))))).await;
    assert_eq!(value(&database, &format!("{stem}17")).await.unwrap(), "17");
    assert_eq!(value(&database, &stem).await, None);
    names.sort();
    let keys = |rows: Vec<String>| Vec::from_iter(rows.iter().map(|row| row.split('=').next().unwrap().to_owned()));
    assert!(keys(walk(&database, &[], &[("", "z")]).await.1) == names);
    assert!(keys(walk(&database, &[], &[(&names[10], &names[50])]).await.1) == names[10..50]);
}

async fn a_long_scan_misses_nothing_over_many_ranges(database: Database) {
    let names = Vec::from_iter((0..3001).map(|number| format!("{number:04}")));
    commit(&database, &[], &Vec::from_iter(names.iter().map(|name| (&**name, Some(""))))).await;
    assert_eq!(walk(&database, &[], &[("0", "9")]).await.1.len(), 3001);
    let ranges = Vec::from_iter((0..1000).map(|third| (&*names[third * 3], &*names[third * 3 + third % 3])));
    let expected = (0..3000).filter(|number| number % 3 < number / 3 % 3).map(|number| format!("{number:04}="));
    assert_eq!(walk(&database, &[], &ranges).await.1, Vec::from_iter(expected));
}

/// Also when one of them is so large that an engine locks it differently.
async fn two_commits_cannot_each_miss_the_others_write(database: Database) {
    for round in 0..40 {
        let names = Vec::from_iter((0..300).map(|number| format!("account\0{round}-{number}")));
        let many =
            Vec::from_iter(names[1..if round % 2 == 0 { 2 } else { 300 }].iter().map(|name| (&**name, Some(""))));
        let (first, second, one) = ([(&*names[0], None)], [(&*names[1], None)], [(&*names[0], Some(""))]);
        let outcomes = tokio::join!(commit(&database, &first, &many), commit(&database, &second, &one));
        assert!(matches!(
            outcomes,
            (Outcome::Committed(_), Outcome::Conflict(_)) | (Outcome::Conflict(_), Outcome::Committed(_))
        ));
    }
}

async fn a_lasting_snapshot_ignores_later_commits(database: Database) {
    commit(&database, &[], &[("x", Some("old"))]).await;
    let then = database.seen_through(database.keys.snapshot().await.unwrap());
    commit(&database, &[], &[("x", Some("new")), ("y", Some("new"))]).await;
    assert_eq!(walk(&then, &[], &[("x", "z")]).await.1, ["x=old"]);
    assert_eq!(value(&then, "y").await, None);
}
