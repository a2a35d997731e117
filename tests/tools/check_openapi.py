#!/usr/bin/python3
"""Checks replies against the description of their routes.

Usage: check_openapi.py DESCRIPTION FILE...   each has a line "METHOD ROUTE", then curl -i's output
       check_openapi.py DESCRIPTION --list    prints each route, with its query parameters
"""
import json
import sys

import jsonschema
import yaml

with open(sys.argv[1], encoding="utf-8") as file:
    api = yaml.load(file, yaml.CSafeLoader)


def follow(node):
    while "$ref" in node:
        names = node["$ref"].split("/")[1:]
        node = api
        for name in names:
            node = node[name]
    return node


def list_routes():
    for route, methods in api["paths"].items():
        for method, operation in methods.items():
            parameters = map(follow, operation.get("parameters", []))
            names = sorted(p["name"] for p in parameters if p["in"] == "query")
            print(method.upper(), route, *names)


def check_reply(path):
    with open(path, encoding="utf-8", newline="") as reply:
        method, route = reply.readline().split()
        head, _, body = reply.read().partition("\r\n\r\n")
    print(method, route)
    status, *lines = head.split("\r\n")
    headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
    response = follow(api["paths"][route][method.lower()]["responses"][status.split()[1]])
    for name, header in response.get("headers", {}).items():
        assert name.lower() in headers or not follow(header).get("required"), f"no {name}"

    kind = headers["content-type"].split(";")[0]
    media = response["content"][kind]
    if kind == "text/event-stream":
        schema = media["x-data-schema"]
        values = [json.loads(line[6:]) for line in body.split("\n")[:-1] if line[:6] == "data: "]
    else:
        schema = media["schema"]
        values = [json.loads(body) if kind == "application/json" else body]
    assert values, "the reply has no data"
    for value in values:
        jsonschema.Draft202012Validator({**schema, "components": api["components"]}).validate(value)


if sys.argv[2] == "--list":
    list_routes()
else:
    for name in sys.argv[2:]:
        check_reply(name)
