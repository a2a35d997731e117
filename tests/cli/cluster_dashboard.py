"""Runs every query of a Grafana dashboard, and prints each one's last values as a JSON object."""
import json
import math
import re
import sys
import urllib.parse
import urllib.request

# A healthy cluster has no rows in these. outcomes.bats gives them some.
MAY_BE_EMPTY = "Jobs that ended without success", "Nodes on which a metric is flagged"

file, engine, end = sys.argv[1], sys.argv[2], int(sys.argv[3])
dashboard = json.load(open(file))
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(path, **words):
    with direct.open(f"{engine}/api/v1/{path}?{urllib.parse.urlencode(words)}") as reply:
        return json.load(reply)["data"]


variables, answers = {"$__rate_interval": "1m", "$__range": "1h", "$1": "$1"}, {}
for variable in dashboard["templating"]["list"]:
    if variable["type"] == "query":
        series, label = re.fullmatch(r"label_values\((.*), (.*)\)", variable["query"]).groups()
        answers[variable["name"]] = ask(f"label/{label}/values", start=end - 600, end=end,
                                        **{"match[]": series})
        variables["$" + variable["name"]] = variable["allValue"]
for panel in dashboard["panels"]:
    for target in panel["targets"]:
        query = re.sub(r"\$\w+", lambda found: variables[found[0]], target["expr"])
        if target.get("instant"):
            values = [each["value"] for each in ask("query", query=query, time=end)["result"]]
        else:
            found = ask("query_range", query=query, start=end - 600, end=end, step=60)["result"]
            values = [each["values"][-1] for each in found]
        values = [float(value) for _, value in values]
        assert values or panel["title"] in MAY_BE_EMPTY, query
        assert all(math.isfinite(v) and v > 0 for v in values), (query, values)
        answers[f"{panel['title']}/{target.get('legendFormat', '')}"] = values
print(json.dumps(answers))
