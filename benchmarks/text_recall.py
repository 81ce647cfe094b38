"""How much of the personal data in free text is replaced.

    python -m benchmarks.text_recall [--rounds N]

The sentences are the labelled templates of Microsoft's presidio-evaluator (MIT), filled with the made-up people of many
countries that it ships, and with Faker's card and account numbers. The labels come from the templates' slots. The
package is only read, never imported. A value counts as found only if every letter and digit of it is replaced.
"""

import argparse
import csv
import json
import random
import re
import time
from collections import defaultdict

from benchmarks import usage
from benchmarks.environments import environment
from benchmarks.targets import figure
from veilpress.products.microdata.text.model import ModelFiles
from veilpress.products.microdata.text.scrubbing import Scrubber
from veilpress.spec.products.microdata import MicrodataSpec

SLOTS = {
    "person|name(_.*)?": ("Names", "{GivenName} {Surname}"),
    "first_name.*": ("Names", "{GivenName}"),
    "last_name.*": ("Names", "{Surname}"),
    "city": ("Towns and countries", "{City}"),
    "country": ("Towns and countries", "{country}"),
    "state_abbr": ("Towns and countries", "{state_abbr}"),
    "address": ("Streets and addresses", "{StreetAddress}, {City} {ZipCode}"),
    "street_name": ("Streets and addresses", "{street_name}"),
    "secondary_address": ("Streets and addresses", "{secondary_address}"),
    "building_number": ("House numbers and postcodes", "{building_number}"),
    "postcode|zipcode": ("House numbers and postcodes", "{ZipCode}"),
    "phone_number": ("Phone numbers", "{TelephoneNumber}"),
    "email": ("Mail and web addresses", "{EmailAddress}"),
    "url": ("Mail and web addresses", "https://{Domain}/"),
    "credit_card_number": ("Id numbers", "{credit_card_number}"),
    "iban": ("Id numbers", "{iban}"),
    "ssn|us_driver_license": ("Id numbers", "{ssn}"),
    "ip_address": ("Id numbers", "{ipv4}"),
    "organization": (None, "{Company}"),
    "age": (None, "{Age}"),
    "job": (None, "{Occupation}"),
    "prefix.*": (None, "{Title}"),
    "date.*": (None, "{Birthday}"),
    "year": (None, "{year}"),
    "day_of_week": (None, "{day_of_week}"),
    "nation.*": (None, "{NameSet}"),
}
FAKED = (
    "country state_abbr street_name secondary_address building_number credit_card_number iban ssn ipv4 year day_of_week"
)
FAKER = f"""
import faker, json
faker.Faker.seed(0)
fake = faker.Faker()
print(json.dumps([{{name: getattr(fake, name)() for name in {FAKED.split()}}} for _ in range(3000)]))
"""


def sentences(rounds, seed):
    """Each is a list of (text, label), where the label is "" for the template's own words."""
    python = environment("presidio-data", "--no-deps", "presidio-evaluator==0.3.2", "faker==40.1.0", "tzdata")
    (data,) = python.parent.parent.glob("lib/*/site-packages/presidio_evaluator/data_generator/raw_data")
    with (data / "FakeNameGenerator.com_3000.csv").open(encoding="utf-8-sig") as file:
        faked = json.loads(usage.run(python, "-c", FAKER).out)
        people = [person | more for person, more in zip(csv.DictReader(file), faked, strict=False)]
    rng = random.Random(seed)

    def filled(slot):
        label, form = next(each for pattern, each in SLOTS.items() if re.fullmatch(pattern, slot))
        return form.format(**rng.choice(people)), label

    for template in (data / "templates.txt").read_text(encoding="utf-8").splitlines() * rounds:
        parts = re.split(r"{{(\w+)}}", template.replace("\\n", "\n"))
        yield [filled(part) if place % 2 else (part, "") for place, part in enumerate(parts)]


def score(scrubber, labelled, manner):
    texts = ["".join(text for text, _ in sentence) for sentence in labelled]
    started, outcomes = time.process_time(), defaultdict(list)
    for sentence, whole, spans in zip(labelled, texts, scrubber.find(texts), strict=True):
        gone, start = {place for span in spans for place in range(span.start, span.end)}, 0
        for text, label in sentence:
            words = [word.span() for word in re.compile(r"[^\W_]+").finditer(whole, start, start + len(text))]
            replaced = [gone.issuperset(range(*word)) for word in words]
            if words:
                outcomes[label] += [all(replaced)] if label else replaced
            start += len(text)
    seconds, ordinary = time.process_time() - started, outcomes.pop("")
    for label, found in sorted(item for item in outcomes.items() if item[0]):
        figure(f"{manner}: {label} ({len(found)})", sum(found) / len(found), "{:.1%}")
    figure(f"{manner}: other words replaced", sum(ordinary) / len(ordinary), "{:.1%}")
    figure(f"{manner}: words a CPU second", sum(len(text.split()) for text in texts) / seconds, "{:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=2, help="how often each template is filled")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    scrubber = Scrubber(ModelFiles.find(MicrodataSpec.model_fields["scrub_model"].default))
    labelled = list(sentences(options.rounds, options.seed))
    score(scrubber, labelled, "As written")
    lowered = [[(text.lower(), label) for text, label in each] for each in labelled[: len(labelled) // options.rounds]]
    score(scrubber, lowered, "Lower case")


if __name__ == "__main__":
    main()
