//! `headroom evaluate` on files as people save them.

use headroom_tests::objects::{BATCH_CPU, BATCH_MEMORY};
use headroom_tests::services::headroom;

use crate::*;

fn example() -> String {
    std::fs::read_to_string(repository().join("docs/example.yaml")).unwrap()
}

fn example_json() -> Value {
    serde_saphyr::from_str(&example()).unwrap()
}

fn evaluate(input: impl AsRef<[u8]>) -> Outcome {
    Outcome::with_input(&mut headroom(&["evaluate", "-o", "json", "-"]), input)
}

#[test]
fn the_worked_example_is_what_the_manual_shows() {
    let answer = evaluate(example()).json();
    assert_eq!(
        (&answer["resources"][BATCH_CPU], &answer["resources"][BATCH_MEMORY]),
        (&38_000.into(), &39_943_195_853_i64.into())
    );
    let manual = std::fs::read_to_string(repository().join("docs/calculation.md")).unwrap();
    let shown = manual.split_once("$ headroom evaluate docs/example.yaml\n").unwrap().1.split_once("…").unwrap().0;
    assert!(shown.lines().count() > 10);
    assert_contains(&Outcome::with_input(&mut headroom(&["evaluate", "-"]), example()).text(), shown);
}

#[test]
fn every_way_of_saving_gives_the_same_answer() {
    let mut with_list = example_json();
    with_list["pods"] = serde_json::json!({"kind": "List", "items": with_list["pods"]});
    let pretty = format!("{:#}\n", example_json());
    let utf16 = format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", example().replace('\n', "\r\n")),
        format!("# saved by hand\n---\n{}\n---\n", example()),
        format!("\u{feff}\r\n{}", pretty.replace('\n', "\r\n")),
        with_list.to_string(),
    ];
    let expected = evaluate(example()).json();
    for input in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(evaluate(input).json(), expected);
    }
}

#[test]
fn a_bad_line_is_named_and_keeps_its_place() {
    let good = example_json().to_string();
    let outcome = evaluate(format!("{{\"now\n{good}\n\n{}\n{good}\n", good.replace("\"128Gi\"", "\"128GB\"")));
    let answers: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        answers.iter().map(|answer| answer["state"] == "active").collect::<Vec<_>>(),
        [false, true, false, true]
    );
    assert_eq!(outcome.code, Some(1));
    assert_contains(&outcome.stderr, "standard input, line 4: node: \"128GB\" is not a quantity");
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let mut aliases = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    (1..20).for_each(|n| aliases += &format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(8)));
    for (input, cause) in [
        (String::new(), "holds no snapshot"),
        ("{}".into(), "missing field `now`"),
        (example().replace("{uid: db-1, ", "{"), "report.pods[1]: metrics join pods by uid"),
        (example().replace("cpuMilli: 3000", "cpuMilli: -3000"), "report.system.cpuMilli: invalid value"),
        (
            example().replace("cpuMilli: 3000", "cpuMilli: 18446744073709551615"),
            "report.system: a usage is above the limit",
        ),
        (" ".repeat(65 << 20), "larger than the limit of 64 MiB"),
        ("{\"a\":".repeat(100_000), "limit of 128 levels"),
        ("[".repeat(100_000), "limit of 128 levels"),
        ("- ".repeat(100_000), "limit of 128 levels"),
        (aliases, "past a limit on YAML"),
    ] {
        let outcome = evaluate(input);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(1), ""), "{cause}");
        assert_contains(&outcome.stderr, cause);
    }
}

#[test]
fn a_pod_of_another_node_is_left_out_with_a_warning() {
    let answer = evaluate(example().replacen("nodeName: example", "nodeName: other", 1)).json();
    assert_contains(answer["notes"][0]["text"].as_str().unwrap(), "1 of 3 pods are left out");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let mut snapshot = example_json();
    snapshot["pods"][0]["metadata"]["name"] = "\x1b]0;owned\x07\nfake line".into();
    let text = Outcome::with_input(&mut headroom(&["evaluate", "-"]), snapshot.to_string()).text();
    assert_contains(&text, r"\u{1b}]0;owned\u{7}\nfake line");
}
