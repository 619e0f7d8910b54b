//! Fuzz targets. Each puts its input where one of Smalt's parsers reads it, in a server in memory that has a little of
//! everything. Nothing may panic, no request may get a 5xx, and every reply must be well-formed.

mod files;
mod keyless;
mod lake;
mod queries;
mod requests;
mod stored;
mod world;

pub struct Target {
    pub name: &'static str,
    /// Inputs that are accepted.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Says whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
}

pub static TARGETS: [Target; 19] = [
    requests::FILTER,
    requests::ADDRESS,
    requests::ENTITY,
    requests::TAGS,
    requests::SAS,
    requests::TOKENS,
    requests::MULTIPART,
    requests::STRUCTURED,
    keyless::SIGN_IN,
    keyless::MANAGEMENT,
    lake::LAKE,
    files::FILES,
    files::PERMISSION,
    queries::SQL,
    queries::TEXT_RECORDS,
    queries::PARQUET_RECORDS,
    stored::RECORDS,
    stored::REPLICATION,
    stored::BACKUP,
];

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    const MUTATIONS: usize = 1000;

    fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut StdRng) {
        let at = random.random_range(0..=input.len());
        let span = at..input.len().min(at + random.random_range(0..4));
        let from = random.random_range(0..=other.len());
        let new = match random.random_range(0..4) {
            0 => Vec::new(),
            1 => span.clone().map(|_| random.random()).collect(),
            2 => span.clone().map(|_| *[0, 0x7f, 0x80, 0xff, b'9'].choose(random).unwrap()).collect(),
            _ => other[from..].iter().copied().take(random.random_range(1..24)).collect(),
        };
        input.splice(span, new);
    }

    #[test]
    fn every_target_accepts_its_seeds_and_survives_their_mutations() {
        for target in &super::TARGETS {
            let (seeds, mut random) = ((target.seeds)(), StdRng::seed_from_u64(1));
            seeds
                .iter()
                .for_each(|seed| assert!((target.run)(seed), "{} refuses {}", target.name, seed.escape_ascii()));
            for _ in 0..MUTATIONS {
                let mut input = seeds.choose(&mut random).unwrap().clone();
                for _ in 0..random.random_range(1..4) {
                    mutate(&mut input, seeds.choose(&mut random).unwrap(), &mut random);
                }
                let survived = std::panic::catch_unwind(|| (target.run)(&input));
                assert!(survived.is_ok(), "{} fails on {}", target.name, input.escape_ascii());
            }
        }
    }
}
