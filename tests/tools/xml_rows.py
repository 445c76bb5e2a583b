"""Prints each count in opreport's XML as a line: the path to it, its class and its value."""

from __future__ import annotations

import os
import sys
from xml.etree.ElementTree import Element, parse

root = parse(sys.stdin.buffer).getroot()
names = {symbol.attrib["id"]: symbol.attrib["name"] for symbol in root.iter("symboldata")}
details = {table.attrib["id"]: list(table) for table in root.iter("symboldetails")}


def label(element: Element) -> str:
    attributes = element.attrib
    if "idref" in attributes:
        return names[attributes["idref"]] + ("[self]" if "self" in attributes else "")
    for key in ("pid", "tid", "vmaoffset"):
        if key in attributes:
            return f"{key}={attributes[key]}"
    return os.path.basename(attributes.get("name", element.tag))


def walk(element: Element, path: str) -> None:
    children = list(element)
    if "detaillo" in element.attrib:
        low, high = int(element.attrib["detaillo"]), int(element.attrib["detailhi"])
        children += [details[element.attrib["idref"]][i] for i in range(low, high + 1)]
    for child in children:
        if child.tag == "count":
            print(path, child.get("class") or "-", int(child.text or ""))
        else:
            walk(child, f"{path}/{label(child)}")


for top in root:
    if top.tag in ("binary", "process"):
        walk(top, label(top))
