"""The callbacks that write to TensorBoard. They work on every Keras backend."""
