//! `docs/configuration.md` against the program's own settings.

use clap::CommandFactory;
use smalt::internal::Options;

fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_reference_has_each_flag_with_its_help() {
    let row = |flag: &clap::Arg| {
        let value = flag.get_value_names().map(|names| format!(" {}", names[0])).filter(|value| value != " BOOL");
        let short = flag.get_short().map(|short| format!(", `-{short}`")).unwrap_or_default();
        let help = flag.get_help().unwrap().to_string();
        let (meaning, default) = help.trim_end_matches(']').split_once(" [default: ").unwrap_or((&help, ""));
        format!("| `--{}{}`{short} | {meaning} | {default} |", flag.get_long().unwrap(), value.unwrap_or_default())
    };
    let page = page("configuration");
    let listed = Vec::from_iter(page.lines().filter(|line| line.starts_with("| `--")));
    assert_eq!(listed, Vec::from_iter(Options::command().get_arguments().filter(|flag| !flag.is_hide_set()).map(row)));
}

#[test]
fn the_reference_has_each_key_of_each_section() {
    for (section, name) in [
        ("[accounts.test]", "configuration"),
        ("[[accounts.test.events]]", "events"),
        ("[identities.test]", "identity"),
        ("[roles.test]", "identity"),
        ("[strictness]", "testing-your-app"),
        ("[[faults]]", "testing-your-app"),
    ] {
        let refusal = toml::from_str::<Options>(&format!("{section}\nunknown = 1")).err().unwrap();
        let (_, keys) = refusal.message().split_once("expected one of ").unwrap();
        // A rule's fields have the spelling of JSON too.
        let mut keys = keys.split(", ").filter(|key| !key.contains(char::is_uppercase));
        assert_eq!(keys.find(|key| !page(name).contains(key)), None, "in {section}");
    }
}
