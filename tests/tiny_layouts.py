"""Tiny random models in the published folders' layout, classes and quirks."""

import json

import diffusers
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tools.bench.full_size import config
from tools.starter import models as starter

CLAP, T5, GPT2 = 16, 24, 32


def save_audioldm2(folder):
    torch.manual_seed(0)
    unet = diffusers.AudioLDM2UNet2DConditionModel.from_config(
        config("unet"),
        block_out_channels=(8, 8, 16, 16),
        cross_attention_dim=[[None, GPT2, T5]] * 4,
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=2,
    )
    t5 = transformers.T5Config(
        vocab_size=64, d_model=T5, d_kv=4, d_ff=16, num_layers=1, num_heads=2
    )
    gpt2 = transformers.GPT2Config(vocab_size=8, n_embd=GPT2, n_layer=1, n_head=2)
    gpt2.max_new_tokens = 8
    parts = {
        "unet": unet,
        "text_encoder_2": transformers.T5EncoderModel(t5),
        "language_model": transformers.GPT2Model(gpt2),
        "projection_model": diffusers.AudioLDM2ProjectionModel(CLAP, T5, GPT2),
    }
    _save_t5_tokenizer(folder / "tokenizer_2")
    return _save(folder, parts, {"tokenizer_2": ["transformers", "T5TokenizerFast"]})


def save_musicldm(folder):
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=128,
        in_channels=8,
        out_channels=8,
        block_out_channels=(8, 16),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=(8, 16),
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=2,
        class_embed_type="simple_projection",
        projection_class_embeddings_input_dim=CLAP,
        class_embeddings_concat=True,
    )
    return _save(folder, {"unet": unet}, {})


def _save(folder, parts, index):
    text = {"vocab_size": 300, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    audio = {"patch_embeds_hidden_size": 4, "hidden_size": 32, "depths": [1] * 4}
    audio |= {"num_attention_heads": [1] * 4}
    clap = transformers.ClapConfig(
        text_config={**text, "intermediate_size": 16}, audio_config=audio, projection_dim=CLAP
    )
    vae = starter.vae()
    vae.register_to_config(scaling_factor=0.41)
    parts |= {
        "vae": vae,
        "vocoder": starter.vocoder(),
        "text_encoder": transformers.ClapModel(clap).double(),  # As published.
        "scheduler": diffusers.DDIMScheduler.from_config(config("scheduler")),
        "feature_extractor": transformers.ClapFeatureExtractor(truncation="rand_trunc"),
    }
    for name, part in parts.items():
        part.save_pretrained(folder / name)
        index[name] = [type(part).__module__.partition(".")[0], type(part).__name__]
    _save_roberta_tokenizer(folder / "tokenizer")
    index["tokenizer"] = ["transformers", "RobertaTokenizerFast"]
    (folder / "model_index.json").write_text(json.dumps(index))
    return folder


def _save_roberta_tokenizer(folder):
    words = [
        "<s>",
        "<pad>",
        "</s>",
        "<unk>",
        "<mask>",
        *sorted(pre_tokenizers.ByteLevel.alphabet()),
    ]
    tokenizer = Tokenizer(models.BPE({word: i for i, word in enumerate(words)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    _save_tokenizer(folder, tokenizer, tokenizer_class="RobertaTokenizer", model_max_length=64)


def _save_t5_tokenizer(folder):
    words = ["<pad>", "</s>", "<unk>", *"▁abcdefghijklmnopqrstuvwxyz"]
    tokenizer = Tokenizer(models.Unigram([(word, -1.0) for word in words], unk_id=2))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", 1)]
    )
    _save_tokenizer(
        folder, tokenizer, tokenizer_class="T5Tokenizer", model_max_length=128, extra_ids=0
    )


def _save_tokenizer(folder, tokenizer, **settings):
    folder.mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
