//! `--set NAME=VALUE` and `--group NAME=MEMBERS`.

use downbeat_diagnostic::{Diagnostic, Sources, Span};

use crate::Target;
use crate::ast::{Define, Definition, Expr, ExprKind, Program, StmtKind};
use crate::operators::Binary;
use crate::syntax::parse_expression;
use crate::value::Value;

pub fn apply(program: &mut Program, sources: &mut Sources, target: &Target, errors: &mut Vec<Diagnostic>) {
    for &span in target.parameters {
        let Some((name, value)) = sources.text(span).split_once('=') else {
            errors.push(Diagnostic::error(span, "this sets nothing").hint("write NAME=VALUE"));
            continue;
        };
        let (name, value) = (name.trim().to_owned(), value.to_owned());
        match find(program, Definition::Param, &name, span) {
            Ok(define) if is_text(&define.value) => {
                define.replacement = Some(Expr { span, kind: ExprKind::Literal(unquoted(&value).into()) });
            }
            Ok(define) => {
                let source = sources.add(format!("--set {name}"), &value);
                define.replacement = parse_expression(sources, source, errors);
            }
            Err(error) => errors.push(error),
        }
    }
    for (span, group) in target.groups {
        let name = group.name.as_deref().unwrap_or_default();
        match find(program, Definition::Group, name, *span) {
            Ok(define) => {
                define.replacement = Some(Expr { span: *span, kind: ExprKind::Literal(group.clone().into()) })
            }
            Err(_) if group.lab.groups.contains_key(name) => {}
            Err(error) => errors.push(error),
        }
    }
}

fn find<'a>(program: &'a mut Program, kind: Definition, name: &str, span: Span) -> Result<&'a mut Define, Diagnostic> {
    let all = program.main.statements.iter_mut().filter_map(|statement| match &mut statement.kind {
        StmtKind::Define(define) if define.kind == kind => Some(&mut **define),
        _ => None,
    });
    let (mut found, others): (Vec<_>, Vec<_>) = all.partition(|define| &*define.name.text == name);
    found.pop().ok_or_else(|| {
        let what = if kind == Definition::Param { "param" } else { "group" };
        let error = Diagnostic::error(span, format!("the score has no {what} `{name}`"));
        error
            .hint(format!("declare it with `{what} {name} = ...`"))
            .suggest(name, others.iter().map(|define| &*define.name.text))
    })
}

/// A parameter that holds text takes what was typed as it is, since the shell has had the quotes.
fn is_text(default: &Expr) -> bool {
    match &default.kind {
        ExprKind::Literal(Value::Text(_)) | ExprKind::Template(_) => true,
        ExprKind::Binary(Binary::Add, sides) => sides.iter().any(is_text),
        _ => false,
    }
}

pub fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}
