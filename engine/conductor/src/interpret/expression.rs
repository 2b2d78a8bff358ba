//! Expressions.

use downbeat_core::ComponentId;
use downbeat_core::units::Dimension;
use downbeat_diagnostic::Span;
use downbeat_score::ast::{Expr, ExprKind, Ident, Meaning};
use downbeat_score::library::Want;
use downbeat_score::{Doubt, Value};

use crate::context::{Context, FailureKind, Flow};
use crate::runtime::Boxed;

impl<'p> Context<'p> {
    pub async fn value(&self, expression: &'p Expr) -> Flow<Value> {
        match &expression.kind {
            ExprKind::Literal(value) => Ok(value.clone()),
            ExprKind::Name(ident) => self.name(ident).await,
            ExprKind::Call(call) => self.call(call, expression.span).await,
            _ => self.compound(expression).await,
        }
    }

    pub async fn wanted(&self, expression: &'p Expr, want: Want, what: &str) -> Flow<Value> {
        let value = self.value(expression).await?;
        self.at(expression.span, want.take(value, what, self.run.lab))
    }

    pub async fn duration(&self, expression: &'p Expr, what: &str) -> Flow<downbeat_core::Nanos> {
        let Value::Quantity(duration) = self.wanted(expression, Want::Duration, what).await? else {
            unreachable!("a duration")
        };
        Ok(downbeat_core::Nanos(duration.as_dimension(Dimension::Duration).unwrap_or_default().round() as i64))
    }

    pub async fn condition(&self, expression: &'p Expr) -> Flow<bool> {
        let value = self.value(expression).await?;
        self.at(expression.span, value.truth())
    }

    pub async fn name(&self, ident: &Ident) -> Flow<Value> {
        match &ident.meaning {
            Meaning::Constant(value) => Ok(value.clone()),
            Meaning::Variable(variable) => match self.read(*variable) {
                Some(value) => Ok(value),
                None => (Box::pin(self.read_early(ident, *variable)) as Boxed<_>).await,
            },
            Meaning::ComputerName => Ok(self.run.lab[self.own_member(ident.span)?].name.clone().into()),
            Meaning::Vars => {
                let id = self.own_member(ident.span)?;
                let known = &self.run.roster[id].vars;
                if let Some(vars) = known.get() {
                    return Ok(vars.clone());
                }
                let vars = self.at(ident.span, Value::vars(&self.run.lab[id].vars))?;
                Ok(known.get_or_init(|| vars).clone())
            }
            Meaning::Index => {
                let id = self.own_member(ident.span)?;
                let index = self.step.as_ref().and_then(|step| step.index_of(id)).map(Value::from);
                index.ok_or_else(|| FailureKind::Error.at(ident.span, "only a member of a step has an `index`"))
            }
            Meaning::VariableOr(variable, builtin) => {
                let doubt = self.strand.doubt.get();
                let held = self.read(*variable).filter(|held| matches!(held, Value::Function(..)));
                self.strand.doubt.set(doubt);
                Ok(held.unwrap_or(Value::Builtin(*builtin)))
            }
            Meaning::Unknown => unreachable!("a checked score has no unknown name"),
        }
    }

    fn own_member(&self, span: Span) -> Flow<ComponentId> {
        self.member.ok_or_else(|| FailureKind::Error.at(span, "this belongs to a member, but runs on the conductor"))
    }

    fn compound<'a>(&'a self, expression: &'p Expr) -> Boxed<'a, Flow<Value>> {
        Box::pin(async move {
            let span = expression.span;
            let result = match &expression.kind {
                ExprKind::Template(expressions) | ExprKind::List(expressions) => {
                    let mut items = Vec::with_capacity(expressions.len());
                    for item in expressions {
                        items.push(self.value(item).await?);
                    }
                    if let ExprKind::List(_) = expression.kind {
                        Value::list(items)
                    } else {
                        items.iter().for_each(|item| self.doubt(item.doubt()));
                        Value::joined(&items)
                    }
                }
                ExprKind::Map(expressions) => {
                    let mut entries = Vec::with_capacity(expressions.len());
                    for [key, value] in expressions {
                        let key = self.at(key.span, self.value(key).await?.key())?;
                        entries.push((key, self.value(value).await?));
                    }
                    Value::map(entries)
                }
                ExprKind::Unary(operator, operand) => operator.apply(&self.value(operand).await?),
                ExprKind::Binary(operator, sides) => {
                    let left = self.value(&sides[0]).await?;
                    if operator.decided_by().is_some_and(|decisive| left == Value::Bool(decisive)) {
                        return Ok(left);
                    }
                    let right = self.value(&sides[1]).await?;
                    let result = operator.apply(&left, &right);
                    // A list or a map keeps the doubt of what it holds. Text or a truth cannot.
                    if let Ok(Value::Text(_) | Value::Bool(_)) = result
                        && !matches!(
                            (&left, &right),
                            (Value::Quantity(_) | Value::Text(_), Value::Quantity(_) | Value::Text(_))
                        )
                    {
                        self.doubt(left.doubt().max(right.doubt()));
                    }
                    result
                }
                ExprKind::Choice(parts) => {
                    return self.value(&parts[if self.condition(&parts[0]).await? { 1 } else { 2 }]).await;
                }
                ExprKind::Field(owner, name) => return self.field(&self.value(owner).await?, name, owner.span, span),
                ExprKind::Index(parts) => {
                    let (list, index) = (self.value(&parts[0]).await?, self.value(&parts[1]).await?);
                    list.item(&index, |id| self.finds_live(id))
                }
                ExprKind::Start(block) => return self.start(block, span).await,
                _ => unreachable!("a checked score has no other compound expression"),
            };
            // Work on a long text or list takes no time either, and counts towards the same limit.
            let size = match &result {
                Ok(Value::Text(text)) => text.len() / 1024,
                Ok(Value::List(list)) => list.items.len() / 64,
                Ok(Value::Map(map)) => map.iter().len() / 8,
                _ => 0,
            };
            self.run.effort.add(size as u64);
            self.at(span, result)
        })
    }

    fn field(&self, owner: &Value, name: &str, owner_span: Span, span: Span) -> Flow<Value> {
        let value = self.at(span, owner.field(name))?;
        let Value::Record(record) = owner else { return Ok(value) };
        self.doubt(record.doubt_of(name));
        match value {
            Value::Nothing if record.doubt == Doubt::Guessed => Ok(Value::number(0.0)),
            Value::Nothing => {
                Err(FailureKind::Expectation.at(span, format!("{} has no samples", self.run.sources.text(owner_span))))
            }
            value => Ok(value),
        }
    }
}
