//! `headroom config check`

use headroom_tests::services::headroom;
use serde_json::json;

use crate::*;

const FLAWED: &str = r#"# The services' settings
apiVersion: v1
kind: ConfigMap
metadata: {name: slo-controller-config}
data:
  colocation-config: |
    {
      "enable": true,
      "cpuReclaimTresholdPercent": 70,
      "degradeTimeMinutes": "15",
      "nodeConfigs": [
        {"nodeSelector": {}, "midUnallocatedPercent": 150}
      ]
    }
  host-aplication-config: "{}"
  headroom-config: "{\"nodeSelector\": 5}"
  resource-threshold-config:
    clusterStrategy: {enable: true}
"#;

const FINDINGS: &str = "\
standard input:9:7: warning: colocation-config: cpuReclaimTresholdPercent: unknown key, ignored; the nearest known one is cpuReclaimThresholdPercent
standard input:10:29: error: colocation-config: degradeTimeMinutes: expected a whole number, found \"15\"
standard input:12:55: error: colocation-config: nodeConfigs[0].midUnallocatedPercent: must be from 0 to 100, found 150
standard input:15:3: warning: host-aplication-config: unknown key, ignored; the nearest known one is host-application-config
standard input:16:40: error: headroom-config: nodeSelector: expected an object, found 5
standard input:17:3: error: resource-threshold-config: the value must be a string that holds JSON; in YAML, put | after the key
standard input: 4 errors, 2 warnings
";

fn check(input: impl AsRef<[u8]>) -> Outcome {
    Outcome::with_input(&mut headroom(&["config", "check", "-"]), input)
}

#[test]
fn each_mistake_is_named_with_its_line_and_column_however_the_file_is_saved() {
    for input in [FLAWED.to_owned(), format!("\u{feff}{}", FLAWED.replace('\n', "\r\n"))] {
        let outcome = check(input);
        assert_eq!((outcome.code, &*outcome.stdout), (Some(1), FINDINGS));
    }
}

#[test]
fn json_works_in_and_out_and_a_warning_is_no_failure() {
    let config_map = json!({"kind": "ConfigMap", "data": {"colocation-config": "{\n \"enabled\": true\n}"}});
    let input = format!("{:#}", json!({"kind": "List", "items": [config_map]})).replace("  ", "\t");
    let answer = Outcome::with_input(&mut headroom(&["config", "check", "-", "-o", "json"]), input).json();
    let finding = &answer["findings"][0];
    assert_eq!((&answer["errors"], &answer["warnings"], &finding["path"]), (&0.into(), &1.into(), &"enabled".into()));
    assert_eq!((&finding["line"], &finding["column"]), (&5.into(), &32.into()));
}

#[test]
fn the_examples_in_the_repository_are_clean() {
    let manual = std::fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    let in_manual = manual.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    for input in [&std::fs::read_to_string(repository().join("deploy/examples/config.yaml")).unwrap(), in_manual] {
        assert_eq!(check(input).text(), "standard input: 0 errors, 0 warnings\n");
    }
}

#[test]
fn what_is_no_config_map_is_refused_with_its_cause() {
    for (input, cause) in [
        (r#"{"enable": true}"#.to_owned(), "holds no ConfigMap"),
        ("kind: ConfigMap\ndata:\n  a: \"b\n".to_owned(), "line 3"),
        (FLAWED.replace("apiVersion: ", "apiVersion:\u{a0}"), "line 2 has a no-break space"),
        ("#".repeat(5 << 20), "larger than the limit of 4 MiB"),
        (format!("a: {}", "[".repeat(100_000)), "limit of 128 levels"),
    ] {
        let outcome = check(input);
        assert_eq!(outcome.code, Some(1));
        assert_contains(&outcome.stderr, cause);
    }
}
