"""The real clients: OpenAI's, LangChain's and scikit-learn's."""

import pickle
import shutil

import numpy as np
import pytest

import ri_stream
from tests.http.serving import TOKEN, serving
from tests.planted import topic_of
from tests.text_vectors.test_space import SMALL, UNSEEN

openai = pytest.importorskip("openai")
langchain_openai = pytest.importorskip("langchain_openai")
pytest.importorskip("sklearn")

TEXTS = ["t0w1 t0w2", "T1w1, c2 unheard", "unheard"]


@pytest.fixture(scope="module")
def snapshot(shared_index):
    return ri_stream.Snapshot(shared_index.path)


@pytest.fixture(scope="module")
def api(shared_index):
    with serving(shared_index.path, token=TOKEN) as api:
        yield api


@pytest.fixture(scope="module")
def client(api):
    url = str(api.base_url.join("/v1"))
    http_client = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=url, api_key=TOKEN, http_client=http_client) as client:
        yield client


@pytest.mark.parametrize("more", [{}, {"encoding_format": "float", "dimensions": 16, "user": "x"}])
def test_openai_gets_the_librarys_vectors(client, snapshot, more):
    response = client.embeddings.with_raw_response.create(model="any name", input=TEXTS, **more)
    answer = response.parse()
    assert [each.embedding for each in answer.data] == snapshot.text_vectors(TEXTS).tolist()
    assert [each.index for each in answer.data] == [0, 1, 2]
    assert (answer.object, answer.model, answer.usage.total_tokens) == ("list", "any name", 6)
    assert response.headers["Ri-Stream-Space"] == snapshot.text_space
    assert response.headers["Ri-Stream-Warning"].startswith("1%20of")


def test_openai_takes_one_text_or_megabytes_of_them(client, snapshot):
    (one,) = client.embeddings.create(model="ri-stream", input=TEXTS[0]).data
    assert one.embedding == snapshot.text_vector(TEXTS[0]).tolist()
    many = client.embeddings.create(model="ri-stream", input=["t0w1 t0w2 " * 100] * 2048).data
    assert len(many) == 2048
    assert many[-1].embedding == many[0].embedding


def test_model_of_another_text_space_is_refused(client, snapshot):
    latest, pinned = [model.id for model in client.models.list()]
    assert (latest, pinned) == ("ri-stream", f"ri-stream-{snapshot.text_space}")
    assert client.embeddings.create(model=pinned, input=TEXTS).model == pinned
    with pytest.raises(openai.NotFoundError, match=pinned):
        client.embeddings.create(model=f"ri-stream-{'0' * 16}", input=TEXTS)


@pytest.mark.parametrize(
    ("request_body", "message"),
    [
        ({"input": []}, "1 to 2048"),
        ({"input": ["a"] * 2049}, "1 to 2048"),
        ({"input": ["a", ""]}, "input[1] is empty"),
        ({"input": ["a", None]}, "input[1]"),
        ({"input": [[1, 2]]}, "check_embedding_ctx_length=False"),
        ({"input": "a", "dimensions": 8}, "16 dimensions"),
        ({"input": "a", "encoding_format": "hex"}, "float or base64"),
    ],
)
def test_openai_understands_a_refusal(client, request_body, message):
    with pytest.raises(openai.BadRequestError) as raised:
        client.embeddings.create(model="ri-stream", **request_body)
    assert raised.value.type == "invalid_request_error"
    assert message in raised.value.body["message"]


def test_api_key_is_the_token(client):
    with pytest.raises(openai.AuthenticationError) as raised:
        client.with_options(api_key="wrong").embeddings.create(model="ri-stream", input="a")
    assert "token" in raised.value.body["message"]


def test_langchains_own_client_gets_the_librarys_vectors(client, snapshot):
    embeddings = langchain_openai.OpenAIEmbeddings(
        base_url=str(client.base_url),
        api_key=TOKEN,
        check_embedding_ctx_length=False,
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )
    assert embeddings.embed_documents(TEXTS) == snapshot.text_vectors(TEXTS).tolist()
    assert embeddings.embed_query(TEXTS[0]) == snapshot.text_vector(TEXTS[0]).tolist()


def test_langchains_vector_store_finds_a_topic_by_a_word_that_is_newer_than_the_snapshot(index):
    from langchain_core.vectorstores import InMemoryVectorStore

    from ri_stream.langchain import Embeddings

    snapshot = index.snapshot(**SMALL)
    embeddings = Embeddings(index.path)
    assert embeddings.text_space == snapshot.text_space
    store = InMemoryVectorStore.from_texts(list(UNSEEN.values()), embeddings, ids=list(UNSEEN))
    assert {topic_of(found.id) for found in store.similarity_search("t2w0 t2w3")} == {2}
    index.put({at: f"t3w{at} zorblax t3w0" for at in range(10)})
    assert {topic_of(found.id) for found in store.similarity_search("zorblax")} == {3}


def test_scikit_learn_cross_validates_a_pipeline(shared_index):
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    from ri_stream.sklearn import TextVectorizer

    pipeline = make_pipeline(TextVectorizer(shared_index.path), RidgeClassifier())
    labels = list(map(topic_of, UNSEEN))
    assert cross_val_score(pipeline, np.array(list(UNSEEN.values())), labels).mean() > 0.95


def test_fitted_vectorizer_outlives_its_index(index):
    from ri_stream.sklearn import TextVectorizer

    expected = index.snapshot(**SMALL).text_vectors(TEXTS).tolist()
    vectorizer = TextVectorizer(str(index.path)).fit(TEXTS)
    index.snapshot(document_rank=8)
    assert vectorizer.transform(TEXTS).tolist() == expected
    assert TextVectorizer(index.path).transform(TEXTS).shape == (3, 8)
    shutil.rmtree(index.path)
    assert pickle.loads(pickle.dumps(vectorizer)).transform(TEXTS).tolist() == expected


def test_vectorizer_takes_a_column_of_a_table(snapshot):
    from sklearn.compose import make_column_transformer

    from ri_stream.sklearn import TextVectorizer

    table = np.array([[text, 7] for text in TEXTS], object)
    for column in (0, [0]):
        transformer = make_column_transformer((TextVectorizer(snapshot.path), column))
        assert transformer.fit_transform(table).tolist() == snapshot.text_vectors(TEXTS).tolist()
        assert len(transformer.get_feature_names_out()) == 16
    with pytest.raises(ri_stream.RiStreamError, match="2 columns"):
        TextVectorizer(snapshot.path).transform(table)
