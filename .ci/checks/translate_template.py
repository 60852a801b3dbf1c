"""Prints a SAM template as the CloudFormation that it becomes, which cfn-lint checks far better."""

import json
import sys
from pathlib import Path

from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator
from samtranslator.yaml_helper import yaml_parse


def translate(path: Path) -> object:
    """The template at `path`, as if it had been packaged and then transformed."""
    # The round trip through JSON gives each YAML alias a copy of its own, as packaging does.
    template = json.loads(json.dumps(yaml_parse(path.read_text())))
    for resource in template["Resources"].values():
        properties = resource["Properties"]
        if "CodeUri" in properties:
            properties["CodeUri"] = f"s3://bucket/{properties['CodeUri']}"
        if "TemplateURL" in properties:
            properties["TemplateURL"] = f"https://s3.amazonaws.com/bucket/{properties['TemplateURL']}"
    return Translator({}, Parser()).translate(template, {})


if __name__ == "__main__":
    json.dump(translate(Path(sys.argv[1])), sys.stdout, indent=1)
