"""Custom layers. A padding mask is True for a token, and False for padding.

Each layer takes its masks as arguments. An omitted one is the sequence's implicit Keras mask.
"""

from qdup.layers.aggregator import RelationAggregator
from qdup.layers.at_box import ATBox
from qdup.layers.attention import Attention
from qdup.layers.delimiter import Delimiter
from qdup.layers.differences import AlignedDifference
from qdup.layers.dot_product_attention import ScaledDotProductAttention
from qdup.layers.intra_attention import IntraAttention
from qdup.layers.lexical import HashedNgrams, OverlapFeatures
from qdup.layers.match_features import MatchFeatures
from qdup.layers.pair_embedding import PairEmbedding
from qdup.layers.pooling import MaskedMax, MaskedMean, MaskedSum
from qdup.layers.r_box import RBox
from qdup.layers.soft_align import SoftAlign
from qdup.layers.word_by_word import WordByWordAttention
from qdup.layers.zero_padding import ZeroPadding

__all__ = [
    "ATBox",
    "AlignedDifference",
    "Attention",
    "Delimiter",
    "HashedNgrams",
    "IntraAttention",
    "MaskedMax",
    "MaskedMean",
    "MaskedSum",
    "MatchFeatures",
    "OverlapFeatures",
    "PairEmbedding",
    "RBox",
    "RelationAggregator",
    "ScaledDotProductAttention",
    "SoftAlign",
    "WordByWordAttention",
    "ZeroPadding",
]
