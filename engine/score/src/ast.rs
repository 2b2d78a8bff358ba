//! The tree of a score. The parser builds it, and the resolver then says what each name means.

use downbeat_core::Name;
use downbeat_diagnostic::{SourceId, Span};

use crate::Recipe;
use crate::copies::CopySource;
use crate::inputs::Inputs;
use crate::library::Builtin;
use crate::operators::{Binary, Unary};
use crate::options::OptionName;
use crate::value::Value;

#[derive(Debug, Default)]
pub struct Program {
    /// The statements of the score, with those of each import in its place.
    pub main: Block,
    pub functions: Vec<Function>,
    /// How often each variable is assigned to, by [`Variable::id`].
    pub assignments: Vec<u32>,
    /// The path of each file, from the folder that holds them all.
    pub file_names: Vec<(SourceId, Name)>,
    /// Each builtin that the score names.
    pub uses: Vec<Builtin>,
    /// The label of each step.
    pub labels: Vec<Name>,
    pub copies: Vec<CopySource>,
    pub inputs: Inputs,
    pub(crate) recipe: Recipe,
    /// Whether an import is missing, so that an unknown name may be no mistake of its own.
    pub incomplete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

#[derive(Debug)]
pub struct Function {
    pub name: Name,
    pub span: Span,
    pub is_action: bool,
    pub parameters: Vec<Parameter>,
    /// The variables of one call. The parameters are its first slots.
    pub frame: Frame,
    /// The only body, or the `real` one.
    pub body: Option<Block>,
    pub model: Option<Block>,
    /// How deep its text nests, which bounds the stack that one call needs.
    pub nesting: u32,
}

impl Function {
    /// Whether calling it runs a test.
    pub fn is_test(&self) -> bool {
        let rest = self.name.get(..4).filter(|start| start.eq_ignore_ascii_case("test")).map(|_| &self.name[4..]);
        !self.is_action && rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || "_-".contains(c)))
    }
}

#[derive(Debug)]
pub struct Parameter {
    pub name: Ident,
    pub default: Option<Expr>,
}

/// Room for the variables that one block declares.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    /// 0 for the score's own variables, and one more for each block within.
    pub level: u16,
    pub slots: u32,
}

#[derive(Debug, Default)]
pub struct Block {
    pub statements: Vec<Stmt>,
    pub frame: Frame,
    /// A test's `reset { }`, wherever it stood.
    pub reset: Option<Box<(Span, Block)>>,
}

#[derive(Debug)]
pub struct Stmt {
    pub span: Span,
    pub kind: StmtKind,
}

#[derive(Debug)]
pub enum StmtKind {
    Expr(Expr),
    Define(Box<Define>),
    Block(Block),
    /// Each condition with its block, then the block for none of them.
    If(Vec<(Expr, Block)>, Option<Block>),
    Loop(Box<Loop>),
    Break,
    Continue,
    Return(Option<Expr>),
    Par(Vec<Stmt>),
    Step(Box<Step>),
    Try(Box<Try>),
    Retry(Box<Retry>),
    Until(Box<Until>),
    Section(Box<Section>),
    With(Box<With>),
    Combine(Box<Combine>),
    /// Its variables belong to the test around it.
    Setup(Vec<Stmt>),
    /// The loader replaces it with the file's statements.
    Import(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Let,
    Assign,
    /// `+=` and its kin.
    Update(Binary),
    Param,
    Group,
}

#[derive(Debug)]
pub struct Define {
    pub kind: Definition,
    pub name: Ident,
    pub value: Expr,
    /// Where `value` is written, with any brackets around it.
    pub written: Span,
    /// A param that was declared with `secret`. Its default stands for a value that has not been given.
    pub is_declared_secret: bool,
    /// A group's `min`.
    pub minimum: Option<Expr>,
    /// What `--set` or `--group` puts in the place of `value`.
    pub replacement: Option<Expr>,
}

#[derive(Debug)]
pub struct Loop {
    /// For `for`, the variable, which is the body's first slot. `None` for `while`.
    pub variable: Option<Ident>,
    /// What `for` visits, or the condition of `while`.
    pub over: Expr,
    pub every: Option<Expr>,
    pub body: Block,
}

#[derive(Debug)]
pub struct Step {
    pub groups: Vec<Expr>,
    pub options: Vec<Setting>,
    pub body: Block,
    pub line: u32,
    pub label: Name,
}

/// `with x = acquire("pool") { }`.
#[derive(Debug)]
pub struct With {
    /// The body's first slot.
    pub variable: Option<Ident>,
    pub call: Expr,
    pub body: Block,
}

/// `combine Action(a = values, b = values)`.
#[derive(Debug)]
pub struct Combine {
    pub options: Vec<Setting>,
    pub call: Call,
}

#[derive(Debug)]
pub struct Setting {
    pub name: OptionName,
    pub span: Span,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Try {
    pub options: Vec<Setting>,
    pub body: Block,
    pub catches: Vec<Catch>,
}

/// `retry <tries = 3> { }`.
#[derive(Debug)]
pub struct Retry {
    pub options: Vec<Setting>,
    pub body: Block,
}

/// `until <timelimit = 20s> condition every 1s`.
#[derive(Debug)]
pub struct Until {
    pub options: Vec<Setting>,
    pub condition: Expr,
    pub every: Option<Expr>,
}

impl Try {
    /// Its body and its handlers.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        std::iter::once(&self.body).chain(self.catches.iter().map(|catch| &catch.body))
    }

    pub fn handler(&self, level: Exception) -> Option<&Block> {
        self.catches.iter().find(|catch| catch.level == level).map(|catch| &catch.body)
    }
}

downbeat_core::words! {
    pub enum Exception {
        Local = "local_exception",
        Component = "component_exception",
        Test = "test_exception",
    }
}

#[derive(Debug)]
pub struct Catch {
    pub level: Exception,
    pub span: Span,
    /// `error`, and for a component's failure `dropped`. They are the body's first slots.
    pub variables: Vec<Ident>,
    pub body: Block,
}

downbeat_core::words! {
    /// From the outermost to the innermost.
    pub enum Tier {
        Suite = "suite",
        Usecase = "usecase",
        Test = "test",
    }
}

#[derive(Debug)]
pub struct Section {
    pub tier: Tier,
    pub name: Expr,
    pub options: Vec<Setting>,
    pub body: Block,
}

#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(Value),
    /// Text with values in it: its parts, in order.
    Template(Vec<Expr>),
    Name(Ident),
    List(Vec<Expr>),
    /// Each key with its value.
    Map(Vec<[Expr; 2]>),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    /// `a ? b : c`.
    Choice(Box<[Expr; 3]>),
    Field(Box<Expr>, Name),
    Index(Box<[Expr; 2]>),
    Call(Box<Call>),
    /// `start { }`.
    Start(Block),
    /// A mistake that has been reported.
    Bad,
}

#[derive(Debug)]
pub struct Call {
    pub callee: Expr,
    pub arguments: Vec<Argument>,
    /// Whether it stands alone, so that its value is not used.
    pub is_statement: bool,
}

#[derive(Debug)]
pub struct Argument {
    pub name: Option<(Name, Span)>,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Ident {
    pub text: Name,
    pub span: Span,
    pub meaning: Meaning,
}

#[derive(Debug)]
pub enum Meaning {
    Unknown,
    Variable(Variable),
    /// A function, a builtin, or one of the lab's groups.
    Constant(Value),
    /// A variable that is called, and has a builtin's name. It hides the builtin only while it holds a function.
    VariableOr(Variable, Builtin),
    ComputerName,
    /// The member's place in its step.
    Index,
    Vars,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Unique in the program.
    pub id: u32,
    pub level: u16,
    pub slot: u32,
}

impl Define {
    pub fn new(kind: Definition, name: Ident, value: Expr) -> Self {
        Self { kind, name, written: value.span, value, is_declared_secret: false, minimum: None, replacement: None }
    }

    /// Whether, outside any block, it is worked out before the run and so may be used above its definition.
    pub fn is_hoisted(&self) -> bool {
        matches!(self.kind, Definition::Param | Definition::Group)
    }
}

impl Ident {
    pub fn variable(&self) -> Option<Variable> {
        if let Meaning::Variable(variable) = self.meaning { Some(variable) } else { None }
    }
}

impl Program {
    /// How results name the file that holds `span`. It is the same wherever the score is run from.
    pub fn file_name(&self, span: Span) -> Name {
        self.file_names.iter().find(|(id, _)| *id == span.source).map(|(_, name)| name.clone()).unwrap_or_default()
    }

    /// The `let`, `param` and `group` statements of the score itself, outside any block.
    pub fn definitions(&self) -> impl Iterator<Item = &Define> {
        self.main.statements.iter().filter_map(|statement| match &statement.kind {
            StmtKind::Define(define) => Some(&**define),
            _ => None,
        })
    }
}
