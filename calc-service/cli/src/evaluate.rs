//! `headroom evaluate`

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use headroom_calc_core::Snapshot;
use headroom_model::answer::Answer;
use headroom_rpc::process::describe;
use serde_json::{Value, json};

use crate::input;
use crate::show::{self, Format, Report};

const MAX_MIB: u64 = 64;

pub(crate) fn run(path: &Path, format: Format) -> Result<ExitCode> {
    let name = input::name(path);
    let documents = split(&input::read(path, MAX_MIB)?).with_context(|| name.clone())?;
    ensure!(!documents.is_empty(), "{name} holds no snapshot");
    let (is_alone, mut outcome) = (documents.len() == 1, ExitCode::SUCCESS);
    for (place, document) in documents {
        match document.and_then(evaluate) {
            Ok(answer) => Report::of(&answer).print(format)?,
            Err(error) if is_alone => return Err(error.context(name)),
            // The rest go on, and each snapshot still has its line.
            Err(error) => {
                let message = format!("{name}, {place}: {}", describe(error.as_ref()));
                eprintln!("error: {message}");
                if format == Format::Json {
                    show::print_json(&json!({"error": message}))?;
                }
                outcome = ExitCode::FAILURE;
            }
        }
    }
    Ok(outcome)
}

/// Each document, with its place.
fn split(text: &str) -> Result<Vec<(String, Result<Value>)>> {
    let numbered = |documents: Vec<Value>| {
        (1..).zip(documents).map(|(number, document)| (format!("snapshot {number}"), Ok(document))).collect()
    };
    if !text.trim_start().starts_with('{') {
        return input::yaml(text).map(numbered);
    }
    let is_whole_object = |line: &str| line.starts_with('{') && serde_json::from_str::<Value>(line).is_ok();
    match serde_json::Deserializer::from_str(text).into_iter().collect() {
        Ok(documents) => Ok(numbered(documents)),
        Err(_) if text.lines().any(is_whole_object) => Ok(((1..).zip(text.lines()))
            .filter(|(_, line)| !line.trim().is_empty())
            .map(|(number, line)| {
                (format!("line {number}"), serde_json::from_str(line).map_err(|error| input::parse_error(&error)))
            })
            .collect()),
        Err(error) => Err(input::parse_error(&error)),
    }
}

fn evaluate(mut document: Value) -> Result<Answer> {
    // The output of `explain` and `local` holds its snapshot under this key.
    if document.get("now").is_none()
        && let Some(snapshot) = document.get_mut("snapshot")
    {
        document = snapshot.take();
    }
    Ok(serde_path_to_error::deserialize::<_, Snapshot>(document)?.evaluate()?)
}
