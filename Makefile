# `make help` lists the targets.
.DEFAULT_GOAL := help
# Rows train one at a time, even under `make -j`: each uses every core.
.NOTPARALLEL:

RUNS ?= runs
PORT ?= 6006
BIN := .venv/bin
DATA_OPTION = $(if $(DATA),--data "$(DATA)")
OPTIONS = $(DATA_OPTION) --runs "$(RUNS)" \
	$(if $(VECTORS),--vectors "$(VECTORS)") $(if $(EPOCHS),--epochs "$(EPOCHS)") \
	$(if $(ENCODER),--encoder "$(ENCODER)")
TABLE_OPTIONS = $(OPTIONS) $(if $(SEEDS),--seeds "$(SEEDS)")

# uv finds or fetches the Python in .python-version. If uv is missing, it is installed in .uv/.
UV := $(or $(shell command -v uv),.uv/bin/uv)
CUDA_SUFFIX := $(shell nvidia-smi -L >/dev/null 2>&1 && echo -cuda)
EXTRAS := dev,sweeps$(CUDA_SUFFIX:-cuda=,cuda)
# A machine with a GPU has its own marker, so it extends a .venv that was made without one.
INSTALL_MARKER := .venv/installed$(CUDA_SUFFIX)
# `make gpu-check PYTHON=python3` trains in that environment, and installs nothing.
PYTHON := $(BIN)/python
PYTHON_PREREQUISITE := $(if $(filter $(BIN)/python,$(PYTHON)),install)

TARGETS := help install table1 snli-table snli-ablation data-size sweep next-steps snli-next-steps \
	tensorboard notebooks run-notebooks test lint bench matcher check-install bench-accuracy \
	bench-find bench-serve stress gpu-check wikiqa
# Any other goal names a row, which Python looks up in the registry. File targets start with a dot.
ROW_TARGETS := $(sort $(filter-out $(TARGETS) .%,$(MAKECMDGOALS)))

.PHONY: $(TARGETS) $(ROW_TARGETS)

help:
	@echo 'make install        create .venv, with .venv/bin/qdup; the other targets do it for you'
	@echo 'make table1         train the first paper'"'"'s rows on Quora, and print them beside its own'
	@echo 'make ROW            the same for one row, such as bow; `qdup train --help` lists them'
	@echo 'make snli-table     the same for the second paper, on SNLI'
	@echo 'make snli-ROW       the same for one row, such as snli-relation'
	@echo 'make snli-ablation  train a narrow relation network without each of its parts'
	@echo 'make wikiqa         train relation and enhanced for answer selection; prints MAP and MRR'
	@echo 'make data-size      plot accuracy against the number of training pairs'
	@echo 'make sweep ROW=quora/bow  search a row'"'"'s settings on dev; ARGS=--help lists the options'
	@echo 'make next-steps     train what the first paper would try next; snli-next-steps, the second'
	@echo 'make notebooks      open the notebooks in JupyterLab; run-notebooks saves them as HTML'
	@echo 'make tensorboard    show the curves of the runs, at http://localhost:$(PORT)'
	@echo 'make test           run the tests'
	@echo 'make lint           run ruff and mypy'
	@echo 'make check-install  test installs from a wheel and from git, each in a new environment'
	@echo 'make bench          time training and each command, beside peers; see docs/speed.md'
	@echo 'make gpu-check      compare each row on the GPU with the CPU, and time it; see docs/gpus.md'
	@echo 'make matcher        retrain the bundled matchers'"'"' heads'
	@echo 'make bench-accuracy measure the matcher beside its peers; SETS="FILE..." adds sets'
	@echo 'make bench-find     the parts of bench that time every command but `train`'
	@echo 'make bench-serve    time a served collection of 200,000 questions, beside sentence-transformers'
	@echo 'make stress         check a served collection under load, kills and failing writes'
	@echo
	@echo 'DATA=sample|PATH              default: download Quora'"'"'s pairs, SNLI or WikiQA'
	@echo 'VECTORS=FILE|hf:MODEL|random  default: download GloVe; random for the sample'
	@echo 'ENCODER=MODEL|DIR|random      for finetuned; default: download one; random for the sample'
	@echo 'EPOCHS=N                      default: the row'"'"'s'
	@echo 'SEEDS=N                       runs per table row, for a mean and standard deviation; default: 1'
	@echo 'SNLI=PATH                     for bench, whose DATA is Quora'"'"'s'
	@echo 'RUNS=DIR                      for the runs, and each table as CSV and LaTeX; default: runs'

install: $(INSTALL_MARKER)

$(INSTALL_MARKER): setup.cfg pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[$(EXTRAS)]'
	@touch .venv/installed $@

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet uv

table1: $(PYTHON_PREREQUISITE)
	@$(PYTHON) -m experiments.table1 $(TABLE_OPTIONS)

snli-table: $(PYTHON_PREREQUISITE)
	@$(PYTHON) -m experiments.snli_table $(TABLE_OPTIONS)

$(ROW_TARGETS): $(PYTHON_PREREQUISITE)
	@$(PYTHON) -m experiments.row_target "$@" $(TABLE_OPTIONS)

snli-ablation: install
	@$(BIN)/python -m experiments.ablation $(TABLE_OPTIONS)

wikiqa: install
	@$(BIN)/python -m experiments.wikiqa $(TABLE_OPTIONS)

data-size: install
	@$(BIN)/python -m experiments.data_size $(TABLE_OPTIONS)

ROW ?= quora/bow

sweep: install
	@$(BIN)/python -m experiments.sweep "$(ROW)" $(OPTIONS) $(ARGS)

next-steps: install
	@$(BIN)/python -m experiments.next_steps quora $(TABLE_OPTIONS)

snli-next-steps: install
	@$(BIN)/python -m experiments.next_steps snli $(TABLE_OPTIONS)

gpu-check: $(PYTHON_PREREQUISITE)
	@$(PYTHON) -m experiments.gpu_check $(if $(DATA),--quora "$(DATA)") \
		$(if $(SNLI),--snli "$(SNLI)") $(if $(VECTORS),--vectors "$(VECTORS)") \
		$(if $(ENCODER),--encoder "$(ENCODER)") $(ARGS)

$(BIN)/jupyter: $(INSTALL_MARKER)
	$(UV) pip install --quiet --python $(BIN)/python --editable '.[notebooks]'
	@touch $@

KERNEL_OPTIONS := --KernelManager.transport_encryption=auto

# The notebooks read RUNS and EPOCHS from the environment, to which make exports them.
notebooks: $(BIN)/jupyter
	@$(BIN)/jupyter lab $(KERNEL_OPTIONS) notebooks

run-notebooks: $(BIN)/jupyter
	@$(BIN)/jupyter nbconvert $(KERNEL_OPTIONS) --execute --to html --output-dir "$(RUNS)/notebooks" \
		notebooks/*.ipynb

tensorboard: install
	@$(BIN)/qdup tensorboard "$(RUNS)" --port $(PORT)

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check-install: | $(UV)
	@.ci/check-install "$(UV)"

RECIPE_COMMAND = $(BIN)/python -m experiments.matcher.recipe $(DATA_OPTION)
FORUM_OPTION = $(if $(FORUM),--forum "$(FORUM)")

matcher: install
	@$(RECIPE_COMMAND) english $(FORUM_OPTION)
	@$(RECIPE_COMMAND) fast $(FORUM_OPTION)
	@$(RECIPE_COMMAND) multilingual

# sentence-transformers and PyTorch have a separate environment. OpenVINO's exporter needs
# torch.jit.trace, which PyTorch 2.16 lacks.
PEER ?= .venv-peer/bin/python

.venv-peer/bin/python: | $(UV)
	$(UV) venv --quiet .venv-peer
	$(UV) pip install --quiet --python $@ --compile-bytecode \
		'sentence-transformers[openvino]>=6.4' datasets semhash 'httpx2<2.19' 'torch<2.16' \
		|| { rm -rf .venv-peer; exit 1; }

bench-accuracy: install | $(PEER)
	@$(BIN)/python -m experiments.matcher.accuracy --peer "$(PEER)" $(DATA_OPTION) $(SETS) $(ARGS)

BENCH_COMMAND = $(BIN)/python -m experiments.bench --peer "$(abspath $(PEER))" $(DATA_OPTION) \
	$(if $(SNLI),--data "$(SNLI)") $(if $(VECTORS),--vectors "$(VECTORS)") --runs "$(RUNS)" $(ARGS)

bench: install | $(PEER)
	@$(BENCH_COMMAND)

bench-serve: install | $(PEER)
	@$(BIN)/python -m experiments.collection.latency "$(RUNS)/bench-collection" --peer "$(PEER)" $(DATA_OPTION)

stress: install
	@$(BIN)/python -m experiments.collection.stress $(ARGS)

bench-find: install | $(PEER)
	@$(BENCH_COMMAND) --part find --part scale --part commands
