//! `--set NAME=VALUE`, `--group NAME=MEMBERS`, and the values that were given for secrets.

use std::collections::HashSet;

use downbeat_core::Name;
use downbeat_diagnostic::{Diagnostic, Sources, Span};
use downbeat_secret::{conceal, variable_for};

use crate::Target;
use crate::ast::{Define, Definition, Expr, ExprKind, Program, StmtKind};
use crate::operators::Binary;
use crate::syntax::parse_expression;
use crate::value::Value;

pub fn apply(program: &mut Program, sources: &mut Sources, target: &Target, errors: &mut Vec<Diagnostic>) {
    let own: HashSet<_> = program.functions.iter().map(|function| function.name.clone()).collect();
    let (is_text, mut has_secrets) = (|default: &Expr| is_text(default, &own), false);
    for define in definitions(program).filter(|define| define.may_be_secret()) {
        has_secrets |= is_text(&define.value);
        let variable = variable_for(&define.name.text);
        if let Some(value) = target.secrets.get(&variable) {
            let span = define.name.span;
            define.replacement = match is_text(&define.value) {
                true => Some(Expr { span, kind: ExprKind::Literal(value.as_str().into()) }),
                false => {
                    let source = sources.add(variable, value);
                    parse_expression(sources, source, errors)
                }
            };
        }
    }
    for &span in target.parameters {
        let Some((name, value)) = sources.text(span).split_once('=') else {
            conceal_if(has_secrets, sources.text(span));
            errors.push(Diagnostic::error(span, "this sets nothing").hint("write NAME=VALUE"));
            continue;
        };
        if name.starts_with(crate::ENV_PREFIX) {
            continue;
        }
        let (name, value) = (name.trim().to_owned(), value.to_owned());
        match find(program, Definition::Param, &name, span) {
            Ok(define) if is_text(&define.value) => {
                conceal_if(define.may_be_secret(), unquoted(&value));
                define.replacement = Some(Expr { span, kind: ExprKind::Literal(unquoted(&value).into()) });
            }
            Ok(define) => {
                let source = sources.add(format!("--set {name}"), &value);
                let before = errors.len();
                define.replacement = parse_expression(sources, source, errors);
                let is_a_word = matches!(define.replacement, Some(Expr { kind: ExprKind::Name(_), .. }));
                conceal_if(define.may_be_secret() && (errors.len() > before || is_a_word), &value);
            }
            Err(error) => {
                // It may be a slip for the name of a secret.
                conceal_if(has_secrets, &value);
                errors.push(error);
            }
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

fn conceal_if(is_secret: bool, value: &str) {
    if is_secret {
        conceal(value);
    }
}

fn definitions(program: &mut Program) -> impl Iterator<Item = &mut Define> {
    program.main.statements.iter_mut().filter_map(|statement| match &mut statement.kind {
        StmtKind::Define(define) => Some(&mut **define),
        _ => None,
    })
}

fn find<'a>(program: &'a mut Program, kind: Definition, name: &str, span: Span) -> Result<&'a mut Define, Diagnostic> {
    let all = definitions(program).filter(|define| define.kind == kind);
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
/// `own` are the score's functions, which may give anything.
fn is_text(default: &Expr, own: &HashSet<Name>) -> bool {
    match &default.kind {
        ExprKind::Literal(Value::Text(_)) | ExprKind::Template(_) => true,
        ExprKind::Binary(Binary::Add, sides) => sides.iter().any(|side| is_text(side, own)),
        ExprKind::Call(call) => match &call.callee.kind {
            ExprKind::Name(callee) => ["env", "read", "json"].contains(&&*callee.text) && !own.contains(&callee.text),
            _ => false,
        },
        _ => false,
    }
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}
