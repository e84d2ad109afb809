"""Serves a checkpoint of GPT-2's architecture with llama.cpp, on loopback."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
import httpx
from safetensors.numpy import load_file


def write_gguf(directory, output_path):
    config = json.loads((directory / "config.json").read_text())
    bpe = json.loads((directory / "tokenizer.json").read_text())["model"]
    writer = gguf.GGUFWriter(output_path, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(bpe["vocab"], key=bpe["vocab"].get))
    writer.add_token_merges([" ".join(pair) for pair in bpe["merges"]])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, tensor in load_file(directory / "model.safetensors").items():
        # GPT-2 stores its layers' matrices transposed.
        tensor = tensor.T.copy() if ".c_" in name else tensor
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serve_checkpoint(program, directory, *options):
    """Yields the base URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_gguf(Path(directory), model := Path(temporary_directory) / "model.gguf")
        command = [program, "-m", model, "--host", "127.0.0.1", "--port", str(port), "-t", "1", "-np", "4", *options]
        with (log := Path(temporary_directory) / "log").open("w") as output:
            server = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            while not _is_healthy(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
            server.wait()


def _is_healthy(port):
    with suppress(httpx.HTTPError):
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    return False
