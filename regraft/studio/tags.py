"""The shared capability tags, and designing a specialist from a description's words alone."""

import re
from functools import cache
from pathlib import Path

from regraft.records import Json
from regraft.settings.schema import read_yaml
from regraft.studio.specialist import Specialist, slug

FILLER = re.compile(r"an?|and|the|that|for|of|to|with|who|which|agent|in|my")
PLANNING = re.compile(r"multi-?step|step.by.step|\bplan(s|ning)?\b|workflow", re.I)
RECALLING = re.compile(
    r"\b(past|previous|similar|earlier) (cases|examples|tickets)|classif|triage", re.I
)
GENERAL_EXAMPLES = [
    [
        "Can you help me with this?",
        "Yes. Send me the details, and say what form the result should take.",
    ],
    ["Just guess whatever is missing.", "I will say what I assumed, so that you can correct it."],
]


@cache
def vocabulary() -> dict[str, Json]:
    return {
        slug(tag): facts for tag, facts in read_yaml(Path(__file__).with_name("tags.yaml")).items()
    }


def explained(tags: list[str]) -> str:
    known = vocabulary()
    return "\n".join(f"{tag}: {known[tag]['about']}" if tag in known else tag for tag in tags)


def tags_in(text: str) -> list[str]:
    return [
        tag
        for tag, facts in vocabulary().items()
        if re.search(rf"\b({'|'.join(facts['words'])})", text, re.I)
    ]


def tools_for(tags: list[str]) -> list[str]:
    return [tool for tag in tags for tool in vocabulary().get(tag, {}).get("tools", [])]


def name_for(description: str) -> str:
    words = [w for w in re.findall(r"[a-z0-9]+", description.lower()) if not FILLER.fullmatch(w)]
    return "-".join(words[:3])[:60] or "specialist"


def design_from_keywords(name: str, description: str) -> Specialist:
    tags = tags_in(description) or [name]
    tools = tools_for(tags)
    own = [vocabulary()[tag]["example"] for tag in tags if "example" in vocabulary().get(tag, {})]
    prompt = (
        "Answer the request directly and briefly. Say so if it is outside your job, "
        "or lacks something that you need."
    )
    draft = Specialist(name=name, description=description, system_prompt=prompt, capabilities=tags)
    return draft.with_(
        role_definition=f"Your job: {description}",
        few_shot_examples=[
            {"input": q, "output": a}
            for q, a in (own + GENERAL_EXAMPLES)[: 3 if len(own) > 2 else 2]
        ],
        constraints=[f"Use the {tool} tool wherever it applies." for tool in tools],
        safety_rules=["Never invent facts, figures or sources."],
        tools=tools,
        planner="plan_execute" if PLANNING.search(description) else "react",
        memory="retrieval_tfidf" if RECALLING.search(description) else "scratchpad",
    )
