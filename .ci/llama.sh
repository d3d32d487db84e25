# Sourced by .ci/run. Installs llama.cpp's server and the smallest real model, under $LORIMER_CI_TOOLS.

llama_home="$LORIMER_CI_TOOLS/llama"
export LORIMER_TEST_GGUF="$llama_home/SmolLM2-135M-Instruct.gguf"

if [ ! -x "$llama_home/only-server/llama-server" ]; then
  micromamba create -q -y -p "$llama_home" -c conda-forge 'llama.cpp=9222=cpu*'
  mkdir -p "$llama_home/only-server"
  ln -sf ../bin/llama-server "$llama_home/only-server/llama-server"
fi
export PATH="$llama_home/only-server:$PATH"

if [ ! -e "$LORIMER_TEST_GGUF" ]; then
  for file in config.json tokenizer.json tokenizer_config.json model.safetensors; do
    curl -fsSL --retry 3 --create-dirs -o "$llama_home/model/$file" \
      "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/$file"
  done
  node scripts/to-gguf.ts "$llama_home/model" "$llama_home/model/bf16.gguf"
  "$llama_home/bin/llama-quantize" "$llama_home/model/bf16.gguf" "$llama_home/model/q8.gguf" Q8_0 \
    >/dev/null 2>&1
  mv "$llama_home/model/q8.gguf" "$LORIMER_TEST_GGUF"
fi
