//! Paged queries against a simple model, with random keys, filters, page sizes, time budgets and writes between pages.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use base64::prelude::*;
use rand::prelude::*;
use serde_json::{Value, json};

use super::{create, next_page};
use crate::harness::{TestServer, encode};

/// Keys as UTF-16, whose order is the model's.
type Keys = [Vec<u16>; 2];
type Model = BTreeMap<Keys, Value>;

fn utf16(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}

/// Few and alike, so that filters hit their edges. The last two sort one way in UTF-16 and the other in UTF-8.
fn text(random: &mut StdRng) -> String {
    (0..random.random_range(0..3)).map(|_| *['a', 'B', '\'', '😀', '\u{ff5e}'].choose(random).unwrap()).collect()
}

fn value(random: &mut StdRng) -> Value {
    if random.random_ratio(1, 4) { text(random).into() } else { random.random_range(0..8).into() }
}

enum Filter {
    Compare(&'static str, &'static str, Value),
    Not(Box<Filter>),
    Join(&'static str, Box<[Filter; 2]>),
}

impl Filter {
    fn random(random: &mut StdRng, depth: u32) -> Self {
        let operator = ["eq", "ne", "lt", "le", "gt", "ge"].choose(random).unwrap();
        match random.random_range(0..if depth == 0 { 4 } else { 11 }) {
            0 => Self::Compare("PartitionKey", operator, text(random).into()),
            1 => Self::Compare("RowKey", operator, text(random).into()),
            2 => Self::Compare("PartitionKey", "eq", text(random).into()),
            3 => Self::Compare(["v", "v", "RowKey"].choose(random).unwrap(), operator, value(random)),
            4 => Self::Not(Self::random(random, depth - 1).into()),
            _ => Self::Join(
                ["and", "or"].choose(random).unwrap(),
                [(); 2].map(|()| Self::random(random, depth - 1)).into(),
            ),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Compare(name, operator, Value::String(text)) => {
                format!("{name} {operator} '{}'", text.replace('\'', "''"))
            }
            Self::Compare(name, operator, number) => format!("{name} {operator} {number}"),
            Self::Not(inner) => format!("not ({})", inner.text()),
            Self::Join(word, both) => format!("({}) {word} ({})", both[0].text(), both[1].text()),
        }
    }

    fn matches(&self, entity: &Value) -> bool {
        match self {
            Self::Compare(name, operator, constant) => {
                let order = match (&entity[name], constant) {
                    (Value::Null, _) => return false,
                    (Value::String(stored), Value::String(constant)) => utf16(stored).cmp(&utf16(constant)),
                    (Value::Number(stored), Value::Number(constant)) => stored.as_i64().cmp(&constant.as_i64()),
                    _ => Ordering::Less,
                };
                [["ne", "lt", "le"], ["eq", "le", "ge"], ["ne", "gt", "ge"]][(order as i8 + 1) as usize]
                    .contains(operator)
            }
            Self::Not(inner) => !inner.matches(entity),
            Self::Join("and", both) => both.iter().all(|filter| filter.matches(entity)),
            Self::Join(_, both) => both.iter().any(|filter| filter.matches(entity)),
        }
    }
}

async fn write(smalt: &TestServer, model: &mut Model, random: &mut StdRng) {
    let (partition, row) = (text(random), text(random));
    let [quoted_partition, quoted_row] = [&partition, &row].map(|key| encode(&key.replace('\'', "''")));
    let at =
        |method| smalt.table(&format!("{method} /people(PartitionKey='{quoted_partition}',RowKey='{quoted_row}')"));
    let keys = [utf16(&partition), utf16(&row)];
    if random.random_ratio(1, 4) {
        at("DELETE").header("If-Match", "*").await.is(if model.remove(&keys).is_some() { 204 } else { 404 });
    } else {
        let entity =
            json!({ "PartitionKey": partition, "RowKey": row, "v": random.random_ratio(4, 5).then(|| value(random)) });
        at("PUT").json(&entity).await.is(204);
        model.insert(keys, entity);
    }
}

fn key_in(token: &str) -> Vec<u16> {
    let text = token.rsplit('!').next().unwrap().replace('*', "+").replace('_', "/").replace('-', "=");
    utf16(str::from_utf8(&BASE64_STANDARD.decode(text).unwrap()).unwrap())
}

/// Each page must be exactly what matched between its two tokens when it was read. As the tokens only go forward, an
/// entity that exists throughout comes once, in order. Returns how many pages ran out of time with nothing found.
async fn check(smalt: TestServer, seed: u64) -> usize {
    let (mut random, mut model) = (StdRng::seed_from_u64(seed), Model::new());
    create(&smalt, "people").await.is(201);
    for _ in 0..500 {
        write(&smalt, &mut model, &mut random).await;
    }
    let mut empty_pages_with_tokens = 0;
    for _ in 0..120 {
        let (filter, size) = (Filter::random(&mut random, 3), *[3, 10, 50, 1000].choose(&mut random).unwrap());
        let query = || {
            let query = smalt
                .table("GET /people?$select=PartitionKey,RowKey,v")
                .query("$top", size)
                .query("$filter", filter.text());
            query.header("Accept", "application/json;odata=nometadata")
        };
        let (mut request, mut start) = (Some(query()), Keys::default());
        while let Some(next) = request {
            let tick = *[0, 1000, 5000].choose(&mut random).unwrap();
            smalt.clock.tick_per_reading(tick);
            let page = next.await.is(200);
            smalt.clock.tick_per_reading(0);

            request = next_page(query(), &page);
            let end = request.as_ref().map(|_| {
                ["PartitionKey", "RowKey"].map(|key| key_in(&page.header(&format!("x-ms-continuation-Next{key}"))))
            });
            let covered =
                model.range(start.clone()..).take_while(|(keys, _)| end.as_ref().is_none_or(|end| *keys < end));
            let expected: Vec<_> = covered.map(|(_, entity)| entity).filter(|entity| filter.matches(entity)).collect();
            assert_eq!(page.json()["value"], json!(expected), "seed {seed}: {}", filter.text());
            assert!(expected.len() <= size);
            if let Some(end) = end {
                assert!(end > start && (tick > 0 || expected.len() == size), "seed {seed}: {}", filter.text());
                empty_pages_with_tokens += usize::from(expected.is_empty());
                start = end;
            }
            for _ in 0..random.random_range(0..2) {
                write(&smalt, &mut model, &mut random).await;
            }
        }
    }
    empty_pages_with_tokens
}

#[tokio::test]
async fn pages_agree_with_the_model_in_memory() {
    let mut timed_out = 0;
    for seed in 1..=3 {
        timed_out += check(TestServer::start().await, seed).await;
    }
    assert!(timed_out > 0, "the time budget was never tested");
}

#[tokio::test]
async fn pages_agree_with_the_model_on_disk() {
    check(TestServer::on_disk().await, 4).await;
}
