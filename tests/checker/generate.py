"""Writes a random score for each seed, with faults planted in it, and says what verdicts must come of them."""

import random
from dataclasses import dataclass, field

# From best to worst.
VERDICTS = ["skipped", "passed", "degraded", "blocked", "failed", "interrupted"]

# No fault is planted in d, so `students` keeps its minimum. Only e is lost for good.
LAB = """
[[access_point]]
name = "ap"
[[server]]
name = "server"
""" + "".join(
    f'[[laptop]]\nname = "{name}"\ngroups = ["students"]\ngrace = "{grace}"\n'
    for name, grace in [("a", "60s"), ("b", "60s"), ("c", "60s"), ("d", "60s"), ("e", "10s")]
)

LIBRARY = """
action Serve() { return start("sh", "-c", "until [ -e poison ]; do sleep 0.02; done; rm poison; sleep 0.1; exit 9") }
action Feed(n) { shell('[ $1 = 1 ] || touch poison', n) }
action Missing(n) { exec("./no-such-parser", n) }
action Unchecked(n) { shell('kill -SEGV $$', check = false) }
action Fragile() {
  let server = start("sh", "-c", 'trap "kill -ABRT $$" TERM; touch up; while :; do sleep 0.05; done')
  shell('until [ -e up ]; do sleep 0.02; done; rm up')
  return server
}
"""


@dataclass(frozen=True)
class Move:
    """Statements for a test. `@` is a member that no other move of the test has."""

    name: str
    text: str
    verdict: str = "passed"
    cause: str | None = None
    venue: str | None = None
    # "last" and "reset" end a test, so it has one of each at most.
    place: str = "any"
    stops: bool = False


TRAFFIC = {
    "send": "send(to = students, size = 20KB)",
    "fetch": "fetch(from = students, size = 20KB)",
    "stream": "stream(to = students, rate = 200kbps, duration = 500ms)",
    "multicast": "multicast(to = students, rate = 400kbps, size = 24KB)",
}
# Every handler logs this, which is how the tables show that a failure was handled.
CAUGHT = 'log("caught")'
DEAF = "[@] degrade(loss = 100%)"


def lone(body: str) -> str:
    """A step in which only the victim does this. A group of the victim alone would fall below its minimum."""
    return f'[students] if computername == "@" {{ {body} }}'


CLASS = [Move(name, f"[server] {call}") for name, call in TRAFFIC.items()] + [
    Move("ping", "[students] ping()"),
    Move("command", '[students] exec("true")'),
    Move("service", '[students] start("sleep", 600)'),
    Move("stopped service", '[students] { let p = start("sleep", 600); stop(p) }'),
    Move("heartbeat", "[students] start { while true { ping(); sleep(100ms) } }"),
    Move("branches", "par {\n[students] sleep(20ms)\n[server] ping()\n}"),
]
# The group is picked before the first test, and after any casualty.
PICKED = Move("picked class", "[picked-students] ping()")
SERVER_ONLY = [Move("server ping", "[server] ping()"), Move("true expect", "[server] expect(1 < 2)")]

HANDLED = [
    Move("caught failure", f'[@] try {{ fail("x") }} catch (local_exception) {{ {CAUGHT} }}'),
    Move("caught expect", f"[@] try {{ expect(1 > 2) }} catch (local_exception) {{ {CAUGHT} }}"),
    Move("caught limit", f"[@] try <timelimit = 50ms> {{ sleep(40s) }} catch (local_exception) {{ {CAUGHT} }}"),
    Move(
        "handled loss",
        "try { " + lone('fail("x")') + f" }} catch (component_exception) {{ {CAUGHT} }}",
    ),
    Move("caught test failure", f'try {{ fail("x") }} catch (test_exception) {{ {CAUGHT} }}'),
    Move("planned crash", "[@] crash()"),
    Move("unchecked command", '[@] exec("false", check = false)'),
    Move("unchecked process", '[@] { start("false", check = false); sleep(100ms) }'),
    Move(
        "caught send",
        f"{DEAF}\n[server] try {{ send(to = @, size = 1KB) }} catch (local_exception) {{ {CAUGHT} }}\n[@] restore()",
        venue="sim",
    ),
]


def loss(name: str, text: str, venue: str | None = None, place: str = "any") -> Move:
    return Move(name, text, "degraded", "lost-member", venue, place)


def signal_agent(signal: str) -> str:
    """A command's parent is its reaper, and the reaper's is the throw-away agent that this run started."""
    find = "read -r _ _ _ agent _ < /proc/$PPID/stat; grep -qa throwaway /proc/$agent/cmdline"
    return lone(f"shell('{find} && kill -{signal} $agent'); sleep(40s)")


FAULTS = [
    loss("killed agent", signal_agent("KILL"), "local"),
    loss("failure", lone('fail("x")')),
    loss("failure in a branch", lone('par {\nsleep(40s)\nfail("x")\n}')),
    loss("failure in a block", lone('start { sleep(10ms); fail("x") }; sleep(40s)')),
    loss("failure in a handler", lone('try { fail("x") } catch (local_exception) { fail("y") }')),
    loss("failure in reset", "reset { " + lone('fail("x")') + " }", place="reset"),
    loss("late member", '[students] <timelimit = 1s> if computername == "@" { sleep(40s) }'),
    loss("failed command", lone('exec("false")'), "local"),
    loss("failed process", lone('start("sh", "-c", "sleep 0.05; exit 1"); sleep(40s)'), "local"),
    loss("crashed process", lone("""start("sh", "-c", 'kill -SEGV $$'); sleep(40s)"""), "local"),
    loss("crash on being stopped", lone("stop(Fragile())"), "local"),
    loss("process at the end", lone('start("sh", "-c", "exit 1")'), "local", "last"),
    loss("process in reset", "reset { " + lone('start("false")') + " }", "local", "reset"),
    Move("false expect", lone("expect(1 > 2)"), "failed", "expect"),
    Move("expect in a second branch", lone('par {\nfail("x")\nexpect(1 > 2)\n}'), "failed", "expect"),
    Move("expect in a block", lone("start { expect(1 > 2) }; sleep(40s)"), "failed", "expect"),
    Move("expect in reset", "reset { expect(1 > 2) }", "failed", "expect", place="reset"),
    Move("conductor's expect", "expect(1 > 2)", "failed", "expect", stops=True),
    Move("conductor's block", 'start { sleep(10ms); fail("x") }\nsleep(40s)', "failed", "failure", stops=True),
    Move("block at the end", 'start { fail("x") }', "failed", "failure", place="last"),
    Move("conductor's process", 'start("false")', "failed", "failure", "local", "last"),
    Move("below the minimum", '[@] fail("x")', "failed", "below-minimum", stops=True),
    Move(
        "time limit",
        "try <timelimit = 50ms> { sleep(40s) } catch (component_exception) { }",
        "failed",
        "timelimit",
        stops=True,
    ),
    Move(
        "failing loss handler",
        "try { " + lone('fail("x")') + ' } catch (component_exception) { fail("y") }',
        "failed",
        "failure",
        stops=True,
    ),
    Move("missing program", "[d] combine Missing(n = invalid(1))", "failed", "robustness", "local"),
    Move("unchecked crash", "[d] combine Unchecked(n = invalid(1))", "failed", "robustness", "local"),
    Move(
        "late death of a service", "[d] combine <watch = Serve> Feed(n = valid(1, 2))", "failed", "robustness", "local"
    ),
] + [
    Move(
        f"missed {name}",
        f'{DEAF}\n[server] {call}\nrecord("least", delivery({"server" if name == "fetch" else "students"}).min)\n[@] restore()',
        "degraded",
        "missed-transfer",
        "sim",
    )
    for name, call in TRAFFIC.items()
]

# A killed agent is started again, but a stopped one stays silent until the run ends it.
DEATH = loss("frozen agent", signal_agent("STOP").replace("@", "e"), "local")


@dataclass
class Test:
    name: str
    moves: list[Move]
    needs: str | None = None
    rounds: int = 1

    def cast(self) -> list[tuple[Move, str]]:
        """The moves in their order, each with its victim if it has one."""
        victims = iter("abc")
        moves = sorted(self.moves, key=lambda move: ["any", "last", "reset"].index(move.place))
        return [(move, next(victims) if "@" in move.text else "") for move in moves]

    def text(self, faults: bool) -> str:
        lines = [move.text.replace("@", victim) for move, victim in self.cast() if faults or move.verdict == "passed"]
        needs = f' <needs = "{self.needs}">' if self.needs else ""
        test = f'test "{self.name}"{needs} {{\n' + "\n".join(lines) + "\n}"
        return f"for round in 1..{self.rounds} {{\n{test}\n}}" if self.rounds > 1 else test


@dataclass
class Expected:
    name: str
    verdict: str
    # Any one of these may be given as the cause.
    causes: set[str] = field(default_factory=set)
    absent: list[str] = field(default_factory=list)
    planted: list[str] = field(default_factory=list)
    # These must have been dropped, even where a worse fault decides the verdict.
    victims: set[str] = field(default_factory=set)


@dataclass
class Case:
    tests: list[Test]
    # A member that fails before the first test, and so stays out of them all.
    casualty: bool
    suite: bool
    allow_losses: bool
    skip: str | None

    def score(self, faults: bool = True) -> str:
        prelude = '[students] if computername == "e" { fail("x") }\n' if self.casualty and faults else ""
        prelude += "let picked-students = pick(students, 100%)\n"
        tests = "\n".join(test.text(faults) for test in self.tests)
        return LIBRARY + prelude + (f'suite "all" {{\n{tests}\n}}' if self.suite else tests) + "\n"

    def expected(self) -> list[Expected]:
        """For each test but test 0, in order."""
        results: list[Expected] = []
        is_out = self.casualty
        for test in [each for each in self.tests for _ in range(each.rounds)]:
            needed = [result.verdict for result in results if result.name == test.needs]
            if self.skip in (test.name, "*"):
                results.append(Expected(test.name, "skipped", {"not-selected"}))
            elif {"failed", "blocked"} & set(needed):
                results.append(Expected(test.name, "blocked", {"needs"}))
            else:
                results.append(outcome(test, is_out))
                is_out |= DEATH in test.moves
        return results

    def exit_code(self) -> int:
        verdicts = {result.verdict for result in self.expected()}
        if verdicts <= {"skipped"} or verdicts & {"failed", "blocked"}:
            return 1
        return 3 if ("degraded" in verdicts or self.casualty) and not self.allow_losses else 0


def outcome(test: Test, is_out: bool) -> Expected:
    marks = [(move.verdict, move.cause) for move in test.moves]
    is_short = is_out and any("students" in move.text for move in test.moves)
    marks += [("degraded", "absent-member")] * is_short
    verdict = max((verdict for verdict, _ in marks), key=VERDICTS.index)
    causes = {cause for own, cause in marks if own == verdict and cause}
    victims = {victim for move, victim in test.cast() if victim and move.cause not in (None, "missed-transfer")}
    planted = [move.name for move in test.moves if move.cause]
    return Expected(test.name, verdict, causes, ["e"] * is_short, planted, victims)


def case(seed: int, venue: str) -> Case:
    draw = random.Random(f"{venue} {seed}")

    def some(moves: list[Move], count: int) -> list[Move]:
        return draw.sample([move for move in moves if move.venue in (None, venue)], count)

    casualty, tests = draw.random() < 0.12, []
    for number in range(draw.choice([0] + [2, 3, 4] * 10)):
        if draw.random() < 0.15:
            moves = some(SERVER_ONLY, 1)
        else:
            # What stops a test comes after all else in its body, so that every other move is made.
            faults = some(FAULTS, draw.choice([0, 0, 1, 1, 2]))
            ending = [move for move in faults if move.stops or move.place != "any"][:1]
            rest = some(HANDLED, draw.choice([0, 1])) + [
                move for move in faults if not move.stops and move.place == "any"
            ]
            moves = some(CLASS, draw.randint(1, 3)) + draw.sample(rest, len(rest)) + ending
        needs = draw.choice(tests).name if tests and draw.random() < 0.25 else None
        tests.append(Test(f"t{number}", moves, needs, draw.choice([1, 1, 1, 2])))
    if venue == "local" and tests and not casualty and draw.random() < 0.15:
        tests.insert(0, Test("death", some(CLASS, 1) + [DEATH]))
    if casualty:
        tests.append(Test("picked", [PICKED]))
    skip = draw.choice([test.name for test in tests] + ["*"]) if tests and draw.random() < 0.15 else None
    return Case(tests, casualty, draw.random() < 0.5, draw.random() < 0.25, skip)
