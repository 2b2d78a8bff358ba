"""An application under test that reports to its run, with nothing but the standard library."""

import json
import os
from urllib.request import Request, urlopen


def ask(verb: str, **fields: object) -> str | None:
    headers = {"Authorization": "Bearer " + os.environ["DOWNBEAT_TOKEN"]}
    with urlopen(Request(f"{os.environ['DOWNBEAT_URL']}/api/{verb}", json.dumps(fields).encode(), headers)) as reply:
        return json.load(reply)["value"]


ask("record", name="from_python", value=float(ask("get", name="load")) / 2)
ask("log", message=f"🐍 has {ask('lock', name='drives')}", level="warning")
ask("publish", name="done", properties={"n": 20})
