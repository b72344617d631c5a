"""Seeing a network work. Results are data, which print, plot, and display in a notebook.

Matplotlib, Graphviz and tqdm are imported only when something is drawn.
"""

from tinygrad_lite.explain.backward import *
from tinygrad_lite.explain.backward_tracing import *
from tinygrad_lite.explain.diagnosis import *
from tinygrad_lite.explain.display import *
from tinygrad_lite.explain.graph import *
from tinygrad_lite.explain.graph_reader import *
from tinygrad_lite.explain.landscape import *
from tinygrad_lite.explain.losses import *
from tinygrad_lite.explain.surface import *
from tinygrad_lite.explain.trace import *
from tinygrad_lite.explain.tracing import *
