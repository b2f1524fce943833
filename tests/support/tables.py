"""A panel of customers and a jury over items, in a scratch project."""

from tests.support.project import COMMON

CUSTOMERS = """id,name,email,segment,age,spend,w,secret_note
c1,Ann Abel,ann@example.org,student,21,4.5,1,owes us a bicycle
c2,Bo Brandt,bo@example.org,student,24,12.25,1,never answers the door
c3,Cy Côté,cy@example.org,retired,67,30,2,prefers pigeons
c4,Di Dunn,di@example.org,retired,71,8.75,4,keeps seven llamas
c5,Ed Enns,ed@example.org,café owner,45,19,0.5,sings at midnight
c6,Flo Frey,flo@example.org,student,19,2.5,1.5,collects doorknobs
"""
PEOPLE = "--definition panel.json --people customers.csv --context pitch=pitch.md"
TEXTS = {
    "a": "The lighthouse keeper counts the gulls each morning.",
    "b": "Seven bakers quarrel over a single oven in Ghent.",
    "c": "A cartographer loses her way in her own kitchen.",
    "d": "Nobody remembers who planted the crooked quince.",
}
JURY = COMMON | {
    "id": "essays",
    "kind": "jury",
    "title": "Three critics on essays",
    "units": {"source": "list", "list": [{"id": lens, "lens": lens} for lens in ("kind", "fair", "harsh")]},
    "brief": {"template": "critic.md"},
    "answer": {
        "required": ["good", "stars", "why"],
        "fields": {
            "good": {"type": "boolean"},
            "stars": {"type": "scale", "min": 1, "max": 5},
            "theme": {"type": "enum", "values": ["sea", "food", "other"]},
            "why": {"type": "string", "max": 200},
        },
    },
    "tally": {"rate": "good", "counts": ["theme"], "quotes": {"why": 2}},
}
ITEMS = "--definition essays.json --items essays.csv"


def with_tables(project):
    project.write("customers.csv", CUSTOMERS)
    project.write("essays.json", JURY)
    project.write("critic.md", "Be {{card.lens}}.\n{{item.text}}\nYou are {{unit.id}}. Give good, stars and why.\n")
    rows = (f"{id},{text},{'short' if id < 'c' else 'long'},author {id}{id}{id}\n" for id, text in TEXTS.items())
    project.write("essays.csv", "id,text,form,author\n" + "".join(rows))
    return project


def judge(project, run, stars, **more):
    """`stars` has each item's ratings by the kind, the fair and the harsh critic. None leaves a unit open."""
    for item, given in stars.items():
        for at, (juror, value) in enumerate(zip(("kind", "fair", "harsh"), given, strict=True)):
            if value is not None:
                said = {"id": f"{item}-{juror}", "good": value > 2, "stars": value, "why": f"As {juror} sees {item}"}
                project.write_answer(run, said["id"], said | {name: of[item][at] for name, of in more.items()})
    return project.ok(["tally", run])
