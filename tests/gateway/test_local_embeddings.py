"""The local embedding model, checked against published figures and its own tokenizer."""

import asyncio
import sys

import httpx
import huggingface_hub as hub
import numpy as np
import pytest
from tokenizers import Tokenizer

from regraft.errors import InputError
from regraft.gateway.local.server import LocalServer
from tests.gateway.client import Client

pytestmark = pytest.mark.local_model

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
# The Sentence Transformers quickstart (sbert.net) prints these cosine similarities for them.
PUBLISHED = [[1, 0.6660, 0.1046], [0.6660, 1, 0.1411], [0.1046, 0.1411, 1]]


@pytest.fixture(scope="module")
def server():
    server = LocalServer(MODEL, 512, print, embeds=True)
    asyncio.run(server.ensure_running())
    yield server
    server.stop()


def post(server, path, **body):
    headers = {"Authorization": f"Bearer {server.key}"}
    return httpx.post(
        server.address + path, json=body, headers=headers, timeout=120, trust_env=False
    )


def embed(server, texts):
    rows = post(server, "/v1/embeddings", input=texts).raise_for_status().json()["data"]
    assert [row["index"] for row in rows] == list(range(len(rows)))
    return np.array([row["embedding"] for row in rows])


def test_similarities_match_the_published_ones(server):
    vectors = embed(server, SENTENCES)
    np.testing.assert_allclose(vectors @ vectors.T, PUBLISHED, atol=5e-4)


@pytest.mark.parametrize(
    "text",
    [
        "Café naïve Ångström, cafe\u0301, tiếng Việt",
        "HELLO McDonald İstanbul Привет",
        "don't (a+b)=$5.00… “quoted” — ¿qué? ##ing",
        "北京大学，你好。",
        "東京でラーメンが",
        "tabs\tand\nunknown 😀 signs",
        pytest.param(
            "한국어 서울",
            marks=pytest.mark.xfail(reason="llama.cpp keeps a Hangul syllable's first letter only"),
        ),
    ],
)
def test_tokens_match_the_checkpoints_tokenizer(server, text):
    tokenizer = Tokenizer.from_file(hub.hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokens = post(server, "/tokenize", content=text, add_special=True).json()["tokens"]
    assert tokens == tokenizer.encode(text).ids


def test_a_vector_does_not_depend_on_the_rest_of_the_batch(server):
    texts = [f"row {number}" for number in range(1000)]
    texts[500] = "cat " * 400
    vectors = embed(server, texts)
    assert vectors.shape == (1000, 384)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    for position in (0, 499, 500, 501, 999):
        np.testing.assert_allclose(embed(server, texts[position])[0], vectors[position], atol=1e-6)


def test_a_text_that_is_too_long_is_refused_and_not_cut(server):
    longest = "cat " * 510  # The start and end markers bring this to 512 tokens.
    refusal = post(server, "/v1/embeddings", input=["short", longest + "cat"])
    assert refusal.is_error and "513 tokens" in refusal.json()["error"]["message"]
    assert post(server, "/v1/embeddings", input=longest).json()["usage"]["prompt_tokens"] == 512


def test_a_gguf_file_can_be_named(server):
    named = LocalServer(str(server.weights), 8192, print, embeds=True)
    try:
        asyncio.run(named.ensure_running())
        np.testing.assert_allclose(embed(named, SENTENCES), embed(server, SENTENCES), atol=1e-6)
    finally:
        named.stop()


def test_the_download_waits_for_first_use_and_explains_a_failure(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path))
    monkeypatch.setattr(hub, "list_repo_tree", offline)
    server = LocalServer(MODEL, 512, print, embeds=True)
    assert server.slots == 1
    with pytest.raises(InputError, match="no connection\nCheck the name, the connection"):
        asyncio.run(server.ensure_running())


def test_without_llama_cpp_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    client = Client(embedding_model=f"local/{MODEL}")
    status, reply = client.post("/v1/embeddings", model=MODEL, input="Hello")
    assert status == 400 and "`local` extra" in reply["error"]["message"]
