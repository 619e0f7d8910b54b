//! The program that cargo-fuzz builds. `FUZZ_TARGET` names the target, and its seeds are written to `FUZZ_CORPUS`.

#![no_main]

use std::sync::LazyLock;

use smalt_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        std::process::exit(0)
    })
});

libfuzzer_sys::fuzz_target!(init: {
    let (seeds, corpus) = ((TARGET.seeds)(), std::env::var("FUZZ_CORPUS").expect("FUZZ_CORPUS is set"));
    for (number, seed) in seeds.iter().enumerate() {
        std::fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus is a folder");
    }
}, |input: &[u8]| {
    (TARGET.run)(input);
});
