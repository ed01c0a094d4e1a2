//! `klamm completions`.

use std::process::ExitCode;

use clap_complete::Shell;
use serde_json::json;

use crate::output;
use crate::session::Options;

/// The arguments of `klamm completions`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  \
    klamm completions bash > ~/.local/share/bash-completion/completions/klamm\n  \
    klamm completions zsh > ~/.zfunc/_klamm\n  \
    klamm completions fish > ~/.config/fish/completions/klamm.fish")]
pub struct Completions {
    /// The shell to write a script for
    #[arg(ignore_case = true)]
    shell: Shell,
    #[command(flatten)]
    options: Options,
}

impl Completions {
    /// Prints the script that completes `program`, which is the binary's whole tree of commands.
    pub fn run(self, mut program: clap::Command) -> ExitCode {
        let (mut script, name) = (Vec::new(), program.get_name().to_owned());
        clap_complete::generate(self.shell, &mut program, name, &mut script);
        let script = String::from_utf8_lossy(&script);
        let result = json!({ "shell": self.shell.to_string(), "script": script });
        let shown = output::show(self.options.output, &result, |_| script.trim_end().into());
        crate::conclude(async { shown })
    }
}
