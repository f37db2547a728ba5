//! Things to tell the operator, each once.

use crate::config::Check;
use crate::json::Severity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub subject: Subject,
    pub is_warning: bool,
    pub message: String,
    /// The reason of the Kubernetes Event to record, if this is worth one and we may write.
    pub event: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Node { name: String, uid: String },
    ConfigMap { uid: String },
}

impl Notice {
    pub(super) fn info(subject: Subject, message: impl Into<String>) -> Self {
        Self { subject, is_warning: false, message: message.into(), event: None }
    }

    pub(super) fn warning(subject: Subject, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::info(subject, message) }
    }

    pub(super) fn with_event(self, reason: &'static str) -> Self {
        Self { event: Some(reason), ..self }
    }

    /// One notice for a key of the ConfigMap, however many its mistakes.
    pub(super) fn of_check(subject: Subject, check: &Check) -> Option<Self> {
        let error = check.findings.iter().find(|finding| finding.severity == Severity::Error);
        let first = check.refusal.clone().or_else(|| Some(error.or(check.findings.first())?.to_string()))?;
        let verdict = match (&check.refusal, error) {
            (Some(_), _) => " is refused",
            (None, Some(_)) => " is refused in part",
            (None, None) => "",
        };
        let more = match check.findings.len() - 1 {
            0 => String::new(),
            count => format!(" (and {count} more; `headroom config check` lists them)"),
        };
        let notice = Self::warning(subject, format!("{}{verdict}: {first}{more}", check.key));
        Some(Self { event: error.map(|_| "ConfigRefused"), ..notice })
    }
}
