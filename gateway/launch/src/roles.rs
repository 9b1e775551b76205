//! Client-independent definitions of the subagents and the delegation skill.

/// The model whose tier a request's effort chooses.
pub const MODEL_FAMILY: &str = "swe-2";
pub const DELEGATION_SKILL: &str = include_str!("../prompts/delegate.md");
pub const REVIEWER_PROMPT: &str = include_str!("../prompts/reviewer.md");
const SUBAGENT_PROMPT: &str = include_str!("../prompts/subagent.md");
const GENERAL_PROMPT: &str = include_str!("../prompts/general.md");

#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Tier {
    Medium,
    High,
    Max,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Medium, Self::High, Self::Max];

    pub fn as_effort(self) -> &'static str {
        self.into()
    }

    pub fn to_model_id(self) -> String {
        format!("{MODEL_FAMILY}-{}", self.as_effort())
    }
}

pub struct Role {
    pub name: &'static str,
    /// The text by which the main model selects a role.
    pub description: &'static str,
    pub tier: Tier,
    pub can_edit: bool,
    task_prompt: &'static str,
}

impl Role {
    pub fn build_prompt(&self) -> String {
        build_prompt(self.task_prompt)
    }
}

pub fn build_prompt(task_prompt: &str) -> String {
    format!("{task_prompt}\n{SUBAGENT_PROMPT}")
}

pub const ROLES: [Role; 8] = [
    Role {
        name: "swe2-medium",
        description: "SWE-2 at medium effort. Use it for quick, mechanical tasks of any kind.",
        tier: Tier::Medium,
        can_edit: true,
        task_prompt: GENERAL_PROMPT,
    },
    Role {
        name: "swe2-high",
        description: "SWE-2 at high effort. The first choice for a delegated task that fits no narrower role.",
        tier: Tier::High,
        can_edit: true,
        task_prompt: GENERAL_PROMPT,
    },
    Role {
        name: "swe2-max",
        description: "SWE-2 at maximum effort. Use it for hard debugging and for changes across many files.",
        tier: Tier::Max,
        can_edit: true,
        task_prompt: GENERAL_PROMPT,
    },
    Role {
        name: "explorer",
        description: "Answers a question about this codebase, with paths and lines. Read-only; runs on SWE-2.",
        tier: Tier::Medium,
        can_edit: false,
        task_prompt: include_str!("../prompts/explorer.md"),
    },
    Role {
        name: "worker",
        description: "Makes one well-defined code change and runs its acceptance commands. Runs on SWE-2.",
        tier: Tier::High,
        can_edit: true,
        task_prompt: include_str!("../prompts/worker.md"),
    },
    Role {
        name: "tester",
        description: "Writes and runs tests, and reports the faults that they show. Runs on SWE-2.",
        tier: Tier::High,
        can_edit: true,
        task_prompt: include_str!("../prompts/tester.md"),
    },
    Role {
        name: "researcher",
        description: "Finds out how a library, tool or format works, with sources. Read-only; runs on SWE-2.",
        tier: Tier::High,
        can_edit: false,
        task_prompt: include_str!("../prompts/researcher.md"),
    },
    Role {
        name: "reviewer",
        description: "Looks for faults in a diff. Read-only; runs on SWE-2.",
        tier: Tier::Max,
        can_edit: false,
        task_prompt: REVIEWER_PROMPT,
    },
];
