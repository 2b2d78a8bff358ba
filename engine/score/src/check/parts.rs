//! Maps and text that are put together, and the parts that `.name` and `[...]` take out of a value.

use downbeat_core::Name;
use downbeat_diagnostic::{Diagnostic, Severity, Span};

use super::shape::Shape;
use super::{Checker, Site, Who};
use crate::ast::{Expr, ExprKind, Ident, Meaning};
use crate::map::missing_key;
use crate::value::Value;

impl<'a> Checker<'a> {
    pub(super) fn template(&mut self, parts: &'a [Expr], site: &Site) -> Shape {
        let shapes: Vec<_> = parts.iter().map(|part| self.expression(part, site)).collect();
        let exact: Option<Vec<_>> = shapes.iter().map(|shape| shape.sample().filter(|_| shape.is_exact())).collect();
        exact.and_then(|parts| Value::joined(&parts).ok()).map_or(Shape::like(""), Shape::Exactly)
    }

    pub(super) fn map(&mut self, entries: &'a [[Expr; 2]], site: &Site) -> Shape {
        let (mut known, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for [key, value] in entries {
            let (shape, value) = (self.expression(key, site), self.expression(value, site));
            if let Shape::Exactly(Value::Text(name)) = self.derived(&shape, key.span, |key| key.key().map(Value::Text))
            {
                if !seen.insert(name.clone()) {
                    self.error(key.span, format!("this map has `{name}` twice"), "remove one");
                }
                known.push((name, value));
            }
        }
        if known.len() < entries.len() {
            return Shape::Unknown;
        }
        let exact = |(key, shape): &(Name, Shape)| Some((key.clone(), shape.sample().filter(|_| shape.is_exact())?));
        let exact = known.iter().map(exact).collect::<Option<Vec<_>>>().filter(|_| self.is_sure(site));
        exact.and_then(|entries| Value::map(entries).ok()).map_or_else(|| Shape::map(known.into_iter()), Shape::Exactly)
    }

    pub(super) fn field(&mut self, owner: &'a Expr, name: &str, span: Span, site: &Site) -> Shape {
        let shape = self.expression(owner, site).loosened();
        if let Shape::MapOf(entries) = &shape {
            return self.entry(entries, name, span, site);
        }
        if let (ExprKind::Name(Ident { meaning: Meaning::Vars, .. }), Who::Members(cast, groups)) =
            (&owner.kind, &site.who)
            && let Some(vars) = cast.vars.as_ref().filter(|vars| !vars.contains(name))
        {
            let error = Diagnostic::error(span, format!("no member of {} has `vars.{name}`", self.step_at(*groups)));
            let error = error.hint(format!("add vars = {{ {name} = ... }} to the lab file"));
            self.errors.push(error.suggest(name, vars.iter().map(String::as_str)));
        }
        if matches!(name, "vars" | "address") && !shape.is_exact() {
            return Shape::Unknown;
        }
        self.derived(&shape, span, |value| value.field(name)).loosened()
    }

    pub(super) fn index(&mut self, [owner, index]: &'a [Expr; 2], span: Span, site: &Site) -> Shape {
        let (collection, shape) = (self.expression(owner, site).loosened(), self.expression(index, site));
        match (&collection, &shape) {
            (Shape::MapOf(entries), Shape::Exactly(Value::Text(key))) => return self.entry(entries, key, span, site),
            (Shape::MapOf(_), _) => {
                self.derived(&shape, index.span, |key| key.key().map(Value::Text));
                return Shape::Unknown;
            }
            (Shape::Unknown, _) if matches!(shape.sample(), Some(Value::Text(_))) => return Shape::Unknown,
            (&Shape::ListOf(_, Some(count)), _) if self.is_sure(site) => self.one_each(count, owner, index, site),
            _ => {}
        }
        self.derived(&shape, index.span, |index| index.whole().map(|_| Value::Nothing));
        self.item(collection, owner.span)
    }

    /// `list[index]` needs an item for every member of the step.
    fn one_each(&mut self, count: usize, list: &Expr, index: &Expr, site: &Site) {
        if let (ExprKind::Name(Ident { meaning: Meaning::Index, .. }), Who::Members(cast, groups)) =
            (&index.kind, &site.who)
            && cast.least > count
        {
            let (list, step) = (self.sources.text(list.span), self.step_at(*groups));
            let message = format!("{step} has {} members, but `{list}` has items for only {count}", cast.least);
            self.error(index.span, message, format!("add more, or share them with {list}[index % len({list})]"));
        }
    }

    /// A key that is missing where a condition may keep the statement from running is only a warning, and not even that
    /// if `contains` has asked about it, or some other map that comes here has it.
    fn entry(&mut self, entries: &[(Name, Shape)], key: &str, span: Span, site: &Site) -> Shape {
        if let Some((_, shape)) = entries.iter().find(|(own, _)| **own == *key) {
            self.unused.insert(span, None);
            return shape.clone();
        }
        let mistake = missing_key(key, entries.iter().map(|(key, _)| key)).at(span);
        if self.is_sure(site) {
            self.errors.push(mistake);
        } else if !self.asked_keys.iter().any(|asked| asked.as_deref().is_none_or(|asked| asked == key)) {
            self.unused.entry(span).or_insert(Some(Diagnostic { severity: Severity::Warning, ..mistake }));
        }
        Shape::Unknown
    }
}
