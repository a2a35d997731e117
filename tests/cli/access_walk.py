"""Sends each request of the table in docs/security.md as each kind of caller."""
import argparse
import re
import sys

from access_caller import Caller

COLUMNS = ("stranger", "anyone", "reader", "operator")
OPERATOR_GID, DAEMON_UID = 64000, 65534


def read_rules(page):
    rules = []
    for line in open(page):
        found = re.match(r"\| `([A-Z]+) (/\S*)` \|(.*)\|$", line)
        if found:
            *cells, opened_by = (cell.strip() for cell in found[3].split("|"))
            rules.append((found[1], found[2], dict(zip(COLUMNS, cells, strict=True)), opened_by))
    return rules


def routes_without_rule(source, rules):
    text = open(source).read()
    routes = re.findall(r'"([A-Z]+)",\s*"(/[^"]*)"', text)
    assert len(routes) == len(re.findall(r"\bRIGHT_[A-Z_]+", text)) > 0, "a route is unclear"
    ruled = set()
    for method, request, _, _ in rules:
        path = request.split("?")[0]
        named = path if (method, path) in routes else path[:path.rindex("/") + 1]
        ruled.add((method, named))
    return [f"{method} {path} has no rule" for method, path in sorted(set(routes) - ruled)]


def make_callers(args):
    local, exposed = ("127.0.0.1", args.port), ("192.0.2.1", 7460)
    yield "anyone" if args.anonymous else "stranger", Caller(exposed)
    yield "anyone", Caller(local)
    yield "anyone", Caller(args.socket, 64001, 64001, (64002,))
    yield "operator", Caller(args.socket)
    yield "operator", Caller(args.socket, DAEMON_UID, 64001)
    yield "operator", Caller(args.socket, 64001, OPERATOR_GID)
    yield "operator", Caller(args.socket, 64001, 64001, (1, OPERATOR_GID))
    for address in args.socket, local, exposed:
        yield "operator", Caller(address, 64001, 64001, token=args.token)
        yield "reader", Caller(address, 64001, 64001, token=args.read_token)
    for wrong in args.token[:-1], args.token * 2, args.token.upper():
        yield "wrong token", Caller(local, token=wrong)


def walk(args, rules):
    for method, request, cells, opened_by in rules:
        for kind, caller in make_callers(args):
            expected = cells.get(kind, "401")
            if kind == "anyone" and args.opened and f"`{args.opened}`" in opened_by:
                expected = "yes"
            elif expected == "own":
                expected = "yes" if caller.address == args.socket else "403"
            status = caller.status(method, request)
            served = status < 300 or (status == 404 and "/ID" in request)
            if not (served if expected == "yes" else str(status) == expected):
                yield f"{method} {request} gave {status}, not {expected}, to {kind} {caller}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "page", "routes", "socket", "token", "read_token":
        parser.add_argument(name)
    parser.add_argument("port", type=int)
    parser.add_argument("--opened", help="the [access] key that is set to anyone")
    parser.add_argument("--anonymous", action="store_true")
    args = parser.parse_args()
    rules = read_rules(args.page)
    sys.exit("\n".join(routes_without_rule(args.routes, rules) or walk(args, rules)) or None)


main()
