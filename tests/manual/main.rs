//! Every example in the README and the manual.
//!
//! A page's blocks run in order, in one folder that has the scenarios. A `score` is dry-run, on the page's latest lab
//! if it has one, and is saved if its first line is a comment with a file's name. An `sh` line must exit 0, or as its
//! `# exits N` says. A `console` line needs a lab or a second terminal, so only its flags are tried. Any other block is
//! saved if a file's name follows its language.

#![cfg(unix)]

mod editors;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::Command;

use support::{DOWNBEAT, Desk, files_in, source};

fn pages() -> Vec<PathBuf> {
    [files_in(&source("docs"), "md"), vec![source("README.md"), source("ARCHITECTURE.md")]].concat()
}

/// Each fenced block's language and text.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(page).unwrap();
    let fenced = text.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    fenced.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

struct Reader {
    desk: Desk,
    folder: PathBuf,
    lab: &'static str,
}

impl Reader {
    fn shell(&mut self, line: &str) {
        if let Some(folder) = line.strip_prefix("cd ") {
            return self.folder.push(folder);
        }
        let code = line.split_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
        let path = format!("{}:{}", Path::new(DOWNBEAT).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let done = Command::new("sh").args(["-c", line]).current_dir(&self.folder).env("PATH", path).output().unwrap();
        assert_eq!(
            done.status.code(),
            Some(code),
            "{line}\n{}",
            String::from_utf8_lossy(&[done.stdout, done.stderr].concat())
        );
    }

    fn save(&self, name: &str, text: &str) {
        std::fs::write(self.folder.join(name), text).unwrap();
    }

    fn follow(&mut self, language: &str, text: &str) {
        let lines = text.lines().filter(|line| !line.is_empty());
        match language {
            "sh" => lines.filter(|line| !line.starts_with("cargo ")).for_each(|line| self.shell(line)),
            "console" => {
                for line in lines
                    .filter_map(|line| Some(line.split_once("downbeat ")?.1.split(['#', '>', '|', '&']).next()?.trim()))
                {
                    self.desk.run(&format!("{line} --help"), 0);
                }
            }
            "score" => {
                let named = text
                    .lines()
                    .next()
                    .and_then(|line| line.strip_prefix("// "))
                    .filter(|name| name.ends_with(".score"));
                self.save(named.unwrap_or("example.score"), text);
                self.shell(&format!("downbeat sim {} {}", named.unwrap_or("example.score"), self.lab));
            }
            "toml" if text.contains("[[score]]") => {
                self.shell("cp -R scenarios/nightly/. . && downbeat lab keys");
                self.save("plan.toml", &text.replace("/srv/downbeat", "results"));
                self.shell("downbeat nightly plan.toml --check");
            }
            "toml" => {
                self.lab = "--lab example.toml";
                self.save("example.toml", text);
                self.follow("score", "sleep(1s)");
            }
            "fit" => {
                self.save("example-fit.toml", text);
                self.shell("downbeat check scenarios/classroom.score --fit example-fit.toml");
            }
            _ => language.split_once(' ').into_iter().for_each(|(_, name)| self.save(name, text)),
        }
    }
}

#[test]
fn every_example_works() {
    std::thread::scope(|scope| {
        for page in pages() {
            let name = page.file_name().unwrap().display().to_string();
            let read = move || {
                let desk = Desk::new();
                std::os::unix::fs::symlink(source("scenarios"), desk.path("scenarios")).unwrap();
                let mut reader = Reader { folder: desk.path(""), desk, lab: "" };
                blocks(&page).iter().for_each(|(language, text)| reader.follow(language, text));
            };
            std::thread::Builder::new().name(name).spawn_scoped(scope, read).unwrap();
        }
    });
}

#[test]
fn every_link_leads_somewhere() {
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let slug = |heading: &str| {
                heading
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line.trim_start_matches('#')) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{link} in {}", page.display());
        }
    }
}

#[test]
fn every_builtin_option_and_lab_key_is_in_the_manual() {
    let manual: String = pages().iter().map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let builtins = downbeat_score::library::Builtin::ALL.iter().map(|builtin| format!("`{}(", builtin.name()));
    let options = downbeat_score::options::OptionName::WORDS.iter().map(|option| format!("`{option}`"));
    let schema = downbeat_lab::json_schema();
    let tables = schema["properties"].as_object().unwrap().values();
    let keys =
        tables.flat_map(|table| table["items"]["properties"].as_object().unwrap().keys()).map(|key| format!("`{key}`"));
    let missing: Vec<_> = builtins.chain(options).chain(keys).filter(|name| !manual.contains(name)).collect();
    assert_eq!(missing, [""; 0]);
}
