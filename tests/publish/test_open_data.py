"""The long CSV files, the DCAT catalogue, the feed and the schema.org markup of one store with a history."""

import csv
import io
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from rdflib import DCTERMS, FOAF, RDF, Graph, Namespace

from tests.support.releases import contents, key_file, pay_table, published, result_of, spec_for
from veilpress import VerificationError, verify
from veilpress.formats.documents import sha256
from veilpress.home import Home
from veilpress.pipeline.setup import initialise
from veilpress.publish.open_data.schema_org import markup
from veilpress.publish.releasing import publish_release, renew, withdraw
from veilpress.publish.result import Figure
from veilpress.spec.release_id import ReleaseId

SITE = "https://stats.example.org/public/"
LONG = "open-data/pay-tables-pay-all-periods.csv"
TITLE = "Pay </script> & <b>\x0bperks"
ABOUT = {
    "site_url": SITE.rstrip("/"),
    "publisher": {"name": "The office", "url": "https://example.org/?a&b", "email": "data@example.org"},
    "licence": "CC-BY-4.0",
    "keywords": ["pay"],
}
ATOM = "{http://www.w3.org/2005/Atom}"
DCAT, SPDX = Namespace("http://www.w3.org/ns/dcat#"), Namespace("http://spdx.org/rdf/terms#")
MEDIAN = Figure("Pay: median employer", "quantile", "pay", per="unit", measured_in="dollars", level=0.5)


def pay(median, figure=MEDIAN, since=None, **more):
    table = pay_table(median)
    for name, value in more.items():
        table = replace(table, data=table.data.append_column(name, pa.repeat(value, 4)))
    method = {"tables": {"pay": {"change_since": since, "change_since_revision": since and 1}}}
    return replace(result_of(replace(table, figures={"p50": figure})), method=method)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path_factory.mktemp("home"))})
    initialise(home)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tests.support.releases.spec_for", lambda release, _: spec_for(release, TITLE).changed(**ABOUT))
        published(home, "pay/tables/2024Q1/r1", pay(1_000))
        published(home, "pay/tables/2024Q2/r1", pay(2_000, since="2024Q1", p50_change=1_000, units=7))
        published(home, "pay/tables/2024Q1/r2", pay(1_100))
        withdraw(home, published(home, "pay/tables/2024Q2/r2", pay(9_999)), "wrong", "It held test rows.")
        withdraw(home, published(home, "pay/tables/2024Q3/r1", pay(9_999)), "wrong")
        published(home, "pay/tables/2023Q4/r1", pay(900, replace(MEDIAN, per="row")))
    return home


@pytest.fixture
def home(story, tmp_path):
    return Home.from_environment({"VEILPRESS_HOME": str(shutil.copytree(story.folder, tmp_path / "home"))})


def notes(home):
    return verify(home.public.url(), key_file(home)).notes


def test_the_long_file_has_each_standing_period_once_and_never_mixes_two_meanings_in_a_column(story):
    rows = list(csv.DictReader(io.StringIO(story.public.get(LONG).decode())))
    names = (
        "period",
        "revision",
        "job_label",
        "p50",
        "p50_until_2023Q4",
        "p50_until_2023Q4_low",
        "units",
        "change_since",
    )
    assert [[row[name] for name in names] for row in rows[::4]] == [
        ["2023Q4", "1", "Bakers", "", "900", "600", "", ""],
        ["2024Q1", "2", "Bakers", "1100", "", "", "", ""],
        ["2024Q2", "1", "Bakers", "2000", "", "", "7", "2024Q1 r1 (replaced)"],
    ]
    assert len(rows) == 12


@pytest.mark.parametrize("name", [LONG, "catalogue.rdf", "feed.atom"])
def test_a_changed_file_fails_to_verify_and_a_renewal_puts_it_back(home, name):
    content = home.public.get(name)
    home.public.put(name, content + b"\n")
    with pytest.raises(VerificationError, match=name):
        notes(home)
    renew(home)
    assert (home.public.get(name), notes(home)) == (content, [])


def test_a_renewal_makes_no_long_file_again_and_changes_only_the_index(home, monkeypatch):
    before = contents(home.public)
    monkeypatch.delattr("veilpress.publish.open_data.long_csv.long_csv")
    renew(home)
    assert all(name.startswith("index") for name, _ in contents(home.public).items() - before.items())


def test_a_long_file_is_whole_or_absent(home, caplog):
    damaged = ReleaseId.from_path("pay/tables/2024Q1/r2")
    home.public.put(f"{damaged}/pay.parquet", b"changed")
    withdraw(home, ReleaseId.from_path("pay/tables/2023Q4/r1"), "wrong")
    assert (home.public.get(LONG), LONG.encode() in home.public.get("catalogue.rdf")) == (None, False)
    assert f"{damaged} is missing or changed" in caplog.text
    publish_release(home, damaged)
    renew(home)
    assert (len(home.public.get(LONG).splitlines()), notes(home)) == (9, [])


def test_a_long_file_that_would_be_too_large_is_taken_away(home, monkeypatch):
    monkeypatch.setattr("veilpress.publish.open_data.long_csv.MOST_BYTES", 500)
    published(home, "pay/tables/2024Q4/r1", pay(4_000))
    assert (home.public.get(LONG), notes(home)) == (None, [])


def test_the_catalogue_has_a_dataset_whose_downloads_are_the_signed_files(story):
    graph = Graph().parse(data=story.public.get("catalogue.rdf").decode(), format="application/rdf+xml")
    [dataset] = graph.subjects(RDF.type, DCAT.Dataset)
    assert str(graph.value(dataset, DCTERMS.title)) == "Pay </script> & <b> perks: Tables"
    assert str(graph.value(graph.value(dataset, DCTERMS.publisher), FOAF.name)) == "The office"
    span = graph.value(dataset, DCTERMS.temporal)
    assert [str(graph.value(span, end)) for end in (DCAT.startDate, DCAT.endDate)] == ["2023-10-01", "2024-06-30"]
    paths = set()
    for each in graph.objects(dataset, DCAT.distribution):
        paths.add(path := str(graph.value(each, DCAT.downloadURL)).removeprefix(SITE))
        digest = graph.value(graph.value(each, SPDX.checksum), SPDX.checksumValue)
        assert str(digest) == sha256(story.public.get(path))
        assert str(graph.value(each, DCTERMS.license)) == "https://creativecommons.org/licenses/by/4.0/"
    latest = ("pay.csv", "pay.parquet", "pay-tables-2024Q2-r1.xlsx", "datapackage.json")
    assert paths == {LONG, *(f"pay/tables/2024Q2/r1/{name}" for name in latest)}


def test_the_feed_tells_of_each_release_and_each_withdrawal(story):
    entries = ElementTree.fromstring(story.public.get("feed.atom")).findall(f"{ATOM}entry")
    assert len({entry.findtext(f"{ATOM}id") for entry in entries}) == 8
    told = {entry.findtext(f"{ATOM}title"): entry for entry in entries}
    withdrawal = told["Withdrawn: Pay </script> & <b> perks: Tables, 2024Q2, revision 2"]
    assert withdrawal.findtext(f"{ATOM}summary").endswith("It held test rows.")
    assert entries[0].find(f"{ATOM}link").get("href") == f"{SITE}pay/tables/2023Q4/r1/index.html"


def test_the_markup_describes_a_release_and_cannot_close_its_script(story):
    text = markup(json.loads(story.public.get("pay/tables/2024Q2/r1/datapackage.json")))
    dataset = json.loads(text)
    assert ("<" in text, dataset["@type"], dataset["name"]) == (False, "Dataset", f"{TITLE}: Tables, 2024Q2")
    assert (dataset["temporalCoverage"], dataset["creator"]["name"]) == ("2024-04-01/2024-06-30", "The office")
    assert dataset["variableMeasured"] == [{"@type": "PropertyValue", "name": MEDIAN.title, "unitText": "dollars"}]
    assert all(story.public.exists(each["contentUrl"].removeprefix(SITE)) for each in dataset["distribution"])


def test_without_an_address_links_are_relative(tmp_path):
    home = Home.from_environment({"VEILPRESS_HOME": str(tmp_path)})
    initialise(home)
    published(home)
    graph = Graph().parse(data=home.public.get("catalogue.rdf"), format="xml", publicID=f"{SITE}catalogue.rdf")
    assert SITE + LONG in map(str, graph.objects(None, DCAT.downloadURL))
