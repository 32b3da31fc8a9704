"""Find the GGUF file behind a `local/...` model name, downloading it on first use."""

import re
from collections.abc import Callable
from pathlib import Path

from regraft.errors import InputError
from regraft.files.atomic import cache_dir, staged

SMOLLM = re.compile(r"HuggingFaceTB/SmolLM[23]-[\w.-]+")
MINILM = re.compile(r"sentence-transformers/all-MiniLM-L(6|12)-v2")
PREFERRED_QUANTS = ("q4_k_m", "q4_0", "q8_0")
FORMS = "Use local/FILE.gguf, local/OWNER/REPO or local/OWNER/REPO/FILE.gguf."


def find_weights(name: str, say: Callable[[str], None]) -> Path:
    """`name` is a GGUF file, a Hugging Face repository, or a GGUF file in one."""
    path = Path(name).expanduser()
    if path.is_file():
        return path.absolute()
    parts = name.split("/", 2)
    if len(parts) < 2 or not all(re.fullmatch(r"\w[\w.-]*", part) for part in parts[:2]):
        raise InputError(f"There is no model file or repository called {name!r}. {FORMS}")
    cached = cache_dir("models") / f"{name.replace('/', '--').removesuffix('.gguf')}.gguf"
    if not cached.exists():
        _download("/".join(parts[:2]), "".join(parts[2:]), cached, say)
    return cached


def _download(repo: str, file: str, destination: Path, say: Callable[[str], None]) -> None:
    import huggingface_hub as hub

    from regraft.gateway.local.convert import convert
    from regraft.gateway.local.convert_bert import convert_bert

    try:
        entries = hub.list_repo_tree(repo, recursive=bool(file))
        sizes = {entry.path: getattr(entry, "size", 0) for entry in entries}
        wanted = _choose_files(repo, file, sizes)
        gigabytes = sum(sizes[name] for name in wanted) / 1e9
        say(f"Downloading {repo} from huggingface.co ({gigabytes:.1f} GB, first use only)")
        paths = [Path(hub.hf_hub_download(repo, name)) for name in wanted]
    except InputError:
        raise
    except Exception as error:  # The hub passes on the errors of whichever HTTP client it uses.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Could not download {repo} from huggingface.co: {cause}\n"
            f"Check the name, the connection and the free disk space. {FORMS}"
        ) from error
    with staged(destination) as draft:
        if paths[0].suffix == ".gguf":
            draft.symlink_to(paths[0])
        else:
            say(f"Converting {repo} for llama.cpp")
            converter = convert_bert if MINILM.fullmatch(repo) else convert
            converter(paths[0].parent, draft)


def _choose_files(repo: str, file: str, sizes: dict[str, int]) -> list[str]:
    ready = [n for n in sizes if n.endswith(".gguf") and not re.search(r"-of-\d+|mmproj", n)]
    if file:
        if file not in ready:
            raise InputError(f"{repo} has no {file}. It has: {', '.join(ready) or 'no GGUF file'}.")
        return [file]
    if ready:
        preferred = [n for quant in PREFERRED_QUANTS for n in ready if quant in n.lower()]
        return (preferred or sorted(ready, key=sizes.__getitem__))[:1]
    if not (SMOLLM.fullmatch(repo) or MINILM.fullmatch(repo)):
        raise InputError(
            f"{repo} has no GGUF file, and regraft converts only SmolLM2, SmolLM3 and "
            "all-MiniLM itself. Name a GGUF build of the model: such repositories usually end "
            "in -GGUF."
        )
    return ["config.json", "tokenizer.json", *(n for n in sizes if n.endswith(".safetensors"))]
