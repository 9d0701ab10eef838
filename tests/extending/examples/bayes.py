from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from seqarena.extending import Classifier


class NaiveBayes(Classifier):
    def fit(self, texts, labels):
        self.pipeline = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels)

    def predict_proba(self, texts):
        return self.pipeline.predict_proba(texts)
