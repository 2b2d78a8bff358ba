//! `init`, `completions` and `schema`: what helps a user get going.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::CommandFactory;

use downbeat_core::ExitCode;

use crate::{Failure, output};

const STARTER: [(&str, &str); 3] = [
    ("class.score", include_str!("../scenarios/starter/class.score")),
    ("actions.score", include_str!("../scenarios/starter/actions.score")),
    ("lab.toml", include_str!("../scenarios/starter/lab.toml")),
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Writes a starter score, action library and lab.
    Init {
        /// The folder for them. No file in it is overwritten.
        dir: PathBuf,
    },
    /// Prints a shell's completion script.
    Completions { shell: clap_complete::Shell },
    /// Prints the JSON Schema of a kind of file, for an editor.
    Schema { file: SchemaOf },
}

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum SchemaOf {
    Lab,
    Plan,
}

impl Command {
    pub fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Init { dir } => init(&dir)?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "downbeat", &mut script);
                output::line(String::from_utf8_lossy(&script).trim_end());
            }
            Self::Schema { file } => {
                let mut schema = match file {
                    SchemaOf::Lab => downbeat_lab::json_schema(),
                    SchemaOf::Plan => downbeat_nightly::json_schema(),
                };
                schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
                output::json(&schema);
            }
        }
        Ok(ExitCode::Success)
    }
}

fn init(dir: &Path) -> Result<(), Failure> {
    if let Some(path) = STARTER.iter().map(|(name, _)| dir.join(name)).find(|path| path.exists()) {
        return Err(Failure::Input(format!("`{}` exists already; choose another folder", path.display())));
    }
    for (name, text) in STARTER {
        let path = dir.join(name);
        let written =
            std::fs::create_dir_all(dir).and_then(|()| std::fs::File::create_new(&path)?.write_all(text.as_bytes()));
        written.map_err(|error| Failure::Lab(format!("cannot write `{}`: {error}", path.display())))?;
    }
    let dir = dir.display();
    output::line(format_args!(
        "Wrote class.score, actions.score and lab.toml. In {dir}, try:\n\n  downbeat sim class.score --lab lab.toml"
    ));
    Ok(())
}
