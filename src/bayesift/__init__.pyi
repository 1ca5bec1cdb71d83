"""The public names, for type checkers. `__init__.py` imports each when it is first used."""

from bayesift.errors import InputError as InputError
from bayesift.errors import Notice as Notice
from bayesift.estimators.auto import AutoBayes as AutoBayes
from bayesift.estimators.base import load as load
from bayesift.estimators.dependence import AveragedOneDependence as AveragedOneDependence
from bayesift.estimators.dependence import TreeAugmentedNaiveBayes as TreeAugmentedNaiveBayes
from bayesift.estimators.discriminant import LinearDiscriminant as LinearDiscriminant
from bayesift.estimators.discriminant import QuadraticDiscriminant as QuadraticDiscriminant
from bayesift.estimators.discriminant import RegularizedDiscriminant as RegularizedDiscriminant
from bayesift.estimators.grouped import GroupedNaiveBayes as GroupedNaiveBayes
from bayesift.estimators.imputer import BaggedImputer as BaggedImputer
from bayesift.estimators.local import LocalNaiveBayes as LocalNaiveBayes
from bayesift.estimators.log_odds import LogOddsEncoder as LogOddsEncoder
from bayesift.estimators.merging import merge as merge
from bayesift.estimators.naive import NaiveBayes as NaiveBayes
from bayesift.estimators.pca import PCANaiveBayes as PCANaiveBayes
from bayesift.estimators.scorecard import Scorecard as Scorecard
from bayesift.estimators.weighting import SelectiveNaiveBayes as SelectiveNaiveBayes
from bayesift.estimators.weighting import WeightedNaiveBayes as WeightedNaiveBayes
from bayesift.export.onnx import to_onnx as to_onnx
from bayesift.export.sql import to_sql as to_sql
from bayesift.files.reading import read_table as read_table
from bayesift.report import plots as plots
from bayesift.report.page import write_report as write_report
from bayesift.validation.assess import assess as assess
from bayesift.validation.comparison import compare as compare
from bayesift.validation.confusion import confusion_statistics as confusion_statistics
from bayesift.validation.evaluate import evaluate as evaluate
from bayesift.validation.evaluate import permutation_test as permutation_test

__version__: str
