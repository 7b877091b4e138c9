"""Profiles a qdup command by stage.

Usage: python -m experiments.bench.stages OUTPUT_JSON ARGUMENTS...
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from types import CodeType

STAGES = {  # "module:function" -> the stage to which its time is attributed
    "qdup.data.corpus:load_corpus": "Read",
    "qdup.data.tokens:tokenise": "Tokenise",
    "qdup.training.job:find_embedding_source": "Vectors",
    "qdup.training.job:Job.read_inputs": "Vectors",
    "qdup.data.vectors.hub:PieceVectors.lookup": "Vectors",
    "qdup.data.text_encoding:WordTable.lookup": "Vectors",
    "qdup.data.vectors.random_vectors:RandomVectors.lookup": "Vectors",
    "qdup.runtime.startup:start_tensorflow": "Start",
    "qdup.training.factory:build_trainer": "Start",
    "qdup.training.train_step:TrainStep.train_batches": "Steps",
    "qdup.inference.predictor:Predictor.__call__": "Evaluate",
    "qdup.inference.saved_model:save_model": "Save",
    "qdup.io.serialization:write_arrays": "Save",
}
FIRST_STEP_STAGE = "Compile"  # the stage of the first training step, which traces the model
_STAGE_BY_QUALNAME = {name.partition(":")[2]: stage for name, stage in STAGES.items()}


class StageProfiler:
    """`sys.monitoring` callbacks that attribute wall time to the innermost active stage.

    Events are disabled for every function outside `STAGES`, so those run without overhead.

    Attributes:
        stage_seconds: The total time of each stage.
        first_step_timestamp: The Unix time at which the first training step ended, or 0.
    """

    def __init__(self) -> None:
        self.stage_seconds: dict[str, float] = defaultdict(float)
        self.first_step_timestamp = 0.0
        self._stage_stack = ["Other"]
        self._last_event_time = time.perf_counter()

    def on_function_entry(self, code: CodeType, *_: object) -> object:
        """Pushes the stage of `code`. Returns `sys.monitoring.DISABLE` if it has none."""
        if not (stage := _STAGE_BY_QUALNAME.get(code.co_qualname)):
            return sys.monitoring.DISABLE
        self._record_elapsed_time()
        is_first_step = stage == "Steps" and not self.first_step_timestamp
        self._stage_stack.append(FIRST_STEP_STAGE if is_first_step else stage)
        return None

    def on_function_exit(self, code: CodeType, *_: object) -> object:
        """Pops the stage of `code`. Returns `sys.monitoring.DISABLE` if it has none."""
        if code.co_qualname not in _STAGE_BY_QUALNAME:
            return sys.monitoring.DISABLE
        self._record_elapsed_time()
        if self._stage_stack.pop() == FIRST_STEP_STAGE:
            self.first_step_timestamp = time.time()
        return None

    def _record_elapsed_time(self) -> None:
        previous_time, self._last_event_time = self._last_event_time, time.perf_counter()
        self.stage_seconds[self._stage_stack[-1]] += self._last_event_time - previous_time


def main(output_path: str, *arguments: str) -> None:
    """Runs `qdup` with `arguments`, and writes the time of each stage to `output_path` as JSON."""
    profiler, monitoring, events = StageProfiler(), sys.monitoring, sys.monitoring.events
    tool_id = monitoring.PROFILER_ID
    monitoring.use_tool_id(tool_id, __name__)
    for event in events.PY_START, events.PY_RESUME:
        monitoring.register_callback(tool_id, event, profiler.on_function_entry)
    for event in events.PY_RETURN, events.PY_YIELD:
        monitoring.register_callback(tool_id, event, profiler.on_function_exit)
    event_mask = events.PY_START | events.PY_RESUME | events.PY_RETURN | events.PY_YIELD
    monitoring.set_events(tool_id, event_mask)
    from qdup import cli

    cli.main(arguments)
    monitoring.free_tool_id(tool_id)
    del profiler.stage_seconds["Other"]  # the caller derives it, including interpreter start-up
    result = {"stages": profiler.stage_seconds, "first_step": profiler.first_step_timestamp}
    Path(output_path).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
