// Converts a SmolLM2 model from Hugging Face's files to the GGUF that llama.cpp serves:
//   node scripts/to-gguf.ts MODEL_DIR OUT.gguf
// llama.cpp's own converter handles every architecture, but needs PyTorch.
import { closeSync, openSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";

type Field = [type: number, bytes: Buffer];
interface Tensor {
  dtype: string;
  shape: number[];
  data_offsets: [number, number];
}

const ALIGNMENT = 32;
const [F32, BF16] = [0, 30];
const [NORMAL_TOKEN, CONTROL_TOKEN] = [1, 3];
const TENSOR_NAME_REPLACEMENTS = {
  "model.embed_tokens": "token_embd",
  "model.norm": "output_norm",
  "model.layers": "blk",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  "self_attn.q_proj": "attn_q",
  "self_attn.k_proj": "attn_k",
  "self_attn.v_proj": "attn_v",
  "self_attn.o_proj": "attn_output",
  "mlp.gate_proj": "ffn_gate",
  "mlp.up_proj": "ffn_up",
  "mlp.down_proj": "ffn_down",
};

const [modelDirectory, outputPath] = process.argv.slice(2) as [string, string];
const readJson = (name: string) => JSON.parse(readFileSync(join(modelDirectory, name), "utf8"));
const config = readJson("config.json");
const source = openSync(join(modelDirectory, "model.safetensors"), "r");

const encodeUint32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const encodeUint64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const encodeString = (value: string) => Buffer.concat([encodeUint64(Buffer.byteLength(value)), Buffer.from(value)]);
const alignLength = (length: number) => Math.ceil(length / ALIGNMENT) * ALIGNMENT;
const createUint32Field = (value: number): Field => [4, encodeUint32(value)];
const createFloat32Field = (value: number): Field => [6, Buffer.from(Float32Array.of(value).buffer)];
const createStringField = (value: string): Field => [8, encodeString(value)];
const createArrayField = (type: number, items: Buffer[]): Field => [
  9,
  Buffer.concat([encodeUint32(type), encodeUint64(items.length), ...items]),
];

function readSourceBytes(position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  readSync(source, bytes, 0, length, position);
  return bytes;
}

function buildMetadata(): Record<string, Field> {
  const { model, added_tokens } = readJson("tokenizer.json");
  const tokens = Object.keys(model.vocab).sort((a, b) => model.vocab[a] - model.vocab[b]);
  const special = new Set(added_tokens.map(({ content }: { content: string }) => content));
  return {
    "general.architecture": createStringField("llama"),
    "llama.context_length": createUint32Field(config.max_position_embeddings),
    "llama.embedding_length": createUint32Field(config.hidden_size),
    "llama.block_count": createUint32Field(config.num_hidden_layers),
    "llama.feed_forward_length": createUint32Field(config.intermediate_size),
    "llama.attention.head_count": createUint32Field(config.num_attention_heads),
    "llama.attention.head_count_kv": createUint32Field(config.num_key_value_heads),
    "llama.attention.layer_norm_rms_epsilon": createFloat32Field(config.rms_norm_eps),
    "llama.rope.freq_base": createFloat32Field(config.rope_theta),
    "tokenizer.ggml.model": createStringField("gpt2"),
    "tokenizer.ggml.pre": createStringField("smollm"),
    "tokenizer.ggml.tokens": createArrayField(8, tokens.map(encodeString)),
    "tokenizer.ggml.token_type": createArrayField(
      5,
      tokens.map((token) => encodeUint32(special.has(token) ? CONTROL_TOKEN : NORMAL_TOKEN)),
    ),
    "tokenizer.ggml.merges": createArrayField(8, model.merges.map(encodeString)),
    "tokenizer.ggml.bos_token_id": createUint32Field(config.bos_token_id),
    "tokenizer.ggml.eos_token_id": createUint32Field(config.eos_token_id),
    "tokenizer.ggml.add_bos_token": [7, Buffer.of(0)],
    "tokenizer.chat_template": createStringField(readJson("tokenizer_config.json").chat_template),
  };
}

/** llama.cpp rotates neighbouring rows of a head, where Hugging Face pairs its two halves. */
function interleaveHeadRows(bytes: Buffer, rows: number): Buffer {
  const headRows = config.hidden_size / config.num_attention_heads;
  const width = bytes.length / rows;
  const reordered = Array.from({ length: rows }, (_, row) => {
    const inHead = row % headRows;
    const from = row - inHead + (inHead >> 1) + ((inHead % 2) * headRows) / 2;
    return bytes.subarray(from * width, (from + 1) * width);
  });
  return Buffer.concat(reordered);
}

/** A bfloat16 is the upper half of a float32. */
function convertToFloat32(bytes: Buffer): Buffer {
  const halves = new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2);
  return Buffer.from(Uint32Array.from(halves, (half) => half << 16).buffer);
}

const indexLength = Number(readSourceBytes(0, 8).readBigUInt64LE());
const { __metadata__, ...index } = JSON.parse(readSourceBytes(8, indexLength).toString());
const tensors = Object.entries(index as Record<string, Tensor>).map(([sourceName, tensor]) => {
  const {
    dtype,
    shape,
    data_offsets: [start, end],
  } = tensor;
  if (dtype !== "BF16") throw new Error(`${sourceName} is ${dtype}; only BF16 is handled`);
  const name = Object.entries(TENSOR_NAME_REPLACEMENTS).reduce(
    (rest, [from, to]) => rest.replace(from, to),
    sourceName,
  );
  const isVector = shape.length === 1;
  const loadData = () => {
    const bytes = readSourceBytes(8 + indexLength + start, end - start);
    if (isVector) return convertToFloat32(bytes);
    return /attn_[qk]\./.test(name) ? interleaveHeadRows(bytes, shape[0] as number) : bytes;
  };
  return {
    name,
    shape,
    type: isVector ? F32 : BF16,
    size: alignLength((end - start) * (isVector ? 2 : 1)),
    loadData,
  };
});

const fields = Object.entries(buildMetadata());
const header: Buffer[] = [
  Buffer.from("GGUF"),
  encodeUint32(3),
  encodeUint64(tensors.length),
  encodeUint64(fields.length),
];
for (const [key, [type, bytes]] of fields) header.push(encodeString(key), encodeUint32(type), bytes);
let offset = 0;
for (const { name, shape, type, size } of tensors) {
  header.push(
    encodeString(name),
    encodeUint32(shape.length),
    ...shape.toReversed().map(encodeUint64),
    encodeUint32(type),
    encodeUint64(offset),
  );
  offset += size;
}
const target = openSync(outputPath, "w");
const writeAligned = (bytes: Buffer) => writeFileSync(target, Buffer.concat([bytes], alignLength(bytes.length)));
writeAligned(Buffer.concat(header));
for (const { loadData } of tensors) writeAligned(loadData());
closeSync(target);
