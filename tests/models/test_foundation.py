"""Foundation backbones, on tiny random models in local folders."""

import errno
import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save
from torch.testing import assert_close

from mad_mm import UserError, __version__
from mad_mm.apis import export, init, predict, test, train
from mad_mm.config.reading import read_config
from mad_mm.datasets.classification.drawn import write_domain
from mad_mm.engine import StyleHook
from mad_mm.inference.trained import load_model
from mad_mm.models.foundation import DINOv2, TextEncoder, base
from mad_mm.models.foundation.cache import FeatureCache, digest
from tests.helpers import dumped, weights


@pytest.fixture(scope='module')
def bases(tmp_path_factory):
    transformers = pytest.importorskip('transformers')
    folder = tmp_path_factory.mktemp('bases')
    small = dict(hidden_size=16, num_hidden_layers=4, num_attention_heads=2)
    torch.manual_seed(0)
    for name in ('vision', 'other'):
        config = transformers.Dinov2Config(**small, image_size=56)
        transformers.Dinov2Model(config).save_pretrained(folder / name)
    words = ['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]', 'the', 'is', 'poor', 'awful', 'great']
    config = transformers.BertConfig(**small, vocab_size=len(words), intermediate_size=16)
    transformers.BertModel(config).save_pretrained(folder / 'text')
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder / 'text')
    return {path.name: str(path) for path in folder.iterdir()}


def test_without_the_extra_the_remedy_is_named(monkeypatch):
    monkeypatch.setattr(base, '_PACKAGES', ('not_installed',))
    with pytest.raises(UserError, match=r'\[foundation\].\nRun: pip install not_installed'):
        DINOv2()


def test_the_maps_are_transformers_own_at_any_size(bases):
    from transformers import Dinov2Backbone

    reference = Dinov2Backbone.from_pretrained(bases['vision'], out_indices=[2, 4])
    images = torch.randn(2, 3, 30, 66)
    expected = reference(F.interpolate(images, (28, 70), mode='bilinear')).feature_maps
    assert_close(DINOv2(bases['vision'], out_indices=2)(images), expected)
    assert_close(DINOv2(bases['vision'], out_indices=[1])(images)[0], expected[0])
    assert DINOv2(bases['vision'], pooled=True)(images[..., :3, :3])[0].shape == (2, 32)


def test_a_hub_name_is_recorded_with_its_commit(bases, monkeypatch):
    commit, repository = 'c0ffee12' * 5, Path('hub/models--made--tiny').resolve()
    shutil.copytree(bases['vision'], repository / 'snapshots' / commit)
    (repository / 'refs').mkdir()
    (repository / 'refs/main').write_text(commit)
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_CACHE', str(repository.parent))
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_OFFLINE', True)
    origin = json.loads(bytes(DINOv2('made/tiny').state_dict()['origin'].tolist()))
    assert (origin['name'], origin['revision']) == ('made/tiny', commit)


def test_features_are_computed_once_and_anew_after_any_change(bases, monkeypatch):
    calls, encode = [], DINOv2.encode
    monkeypatch.setattr(DINOv2, 'encode', lambda self, x: calls.append(len(x)) or encode(self, x))
    images = torch.randn(3, 3, 28, 28)
    expected = DINOv2(bases['vision'])(images)

    def computed(inputs=images, name=bases['vision'], **options):
        calls.clear()
        return DINOv2(name, cache=True, **options)(inputs), sum(calls)

    assert_close(computed(), (expected, 3))
    assert_close(computed(images.flip(0)), ((expected[0].flip(0),), 0))
    assert computed(name=shutil.copytree(bases['vision'], 'copy'))[1] == 0
    changes = dict(
        inputs=images + 1e-3, name=bases['other'], out_indices=[2], pooled=True, bf16=True
    )
    changes['size'] = 42, 42
    assert [computed(**{key: value})[1] for key, value in changes.items()] == [3] * 6
    assert [computed(tuning='lora')[1] for _ in range(2)] == [3, 3]


@pytest.mark.parametrize('place', ['after', 'before'])
def test_a_style_layer_in_the_base_neither_fills_nor_reads_the_cache(bases, place):
    images = torch.randn(4, 3, 28, 28)
    plain, styled = (DINOv2(bases['vision'], cache=True) for _ in range(2))
    expected = DINOv2(bases['vision'])(images)
    StyleHook('dsu', **{place: 'base.encoder.layer.0.norm1'}, channel_dim=-1, p=1).attach(styled)
    for _ in ('cold', 'warm'):
        assert not torch.allclose(styled(images)[0], expected[0], atol=1e-4)
        assert_close(plain(images), expected)


def test_any_hook_in_the_base_keeps_its_features_out_of_the_cache(bases):
    images, model = torch.randn(2, 3, 28, 28), DINOv2(bases['vision'], cache=True)
    with model.base.layernorm.register_forward_hook(lambda module, args, output: output * 0):
        assert not model(images)[0].any()
    assert_close(model(images), DINOv2(bases['vision'])(images))


def assert_fetches(inputs):
    pytest.importorskip('diskcache')
    assert_close(FeatureCache().fetch('key', inputs, lambda x: [2 * x]), [2 * inputs])


def test_entries_of_the_first_format_are_not_read():
    inputs = torch.ones(1, 4)
    assert_fetches(inputs + 1)
    name = digest(__version__, torch.__version__, 'key', inputs[0])
    FeatureCache().store.set(name, save({'0': inputs * 0}))
    assert_fetches(inputs)


@pytest.mark.parametrize('start', [0, 20_000])
def test_an_entry_with_zeroed_bytes_is_computed_again_and_mended(start):
    assert_fetches(inputs := torch.ones(1, 10_000))
    [entry] = Path('cache').rglob('*.val')
    with entry.open('rb+') as file:
        file.seek(start)
        file.write(bytes(64))
    assert_fetches(inputs)
    assert_close(FeatureCache().fetch('key', inputs, None), [2 * inputs])


@pytest.mark.parametrize('fault', ['damaged', 'no folder', errno.ENOSPC, errno.EROFS])
def test_a_cache_that_fails_is_left_alone_with_one_warning(fault, monkeypatch, capsys):
    def refuse(*args, **kwargs):
        raise OSError(fault, 'refused')

    if fault == 'damaged':
        Path('cache/features').mkdir(parents=True)
        Path('cache/features/cache.db').write_bytes(b'damaged' * 1000)
    elif fault == 'no folder':
        Path('cache').touch()
    else:
        monkeypatch.setattr(pytest.importorskip('diskcache').Disk, 'store', refuse)
    for _ in range(2):
        assert_fetches(torch.randn(3, 4))
    assert capsys.readouterr().out.count('Going on without it') == 1


def test_a_text_has_the_same_features_in_any_batch(bases):
    texts = ['great', 'the poor is awful ' * 200]
    together = TextEncoder(bases['text'])(texts)
    assert_close(TextEncoder(bases['text'], cache=True)(texts), together)
    assert not torch.allclose(
        TextEncoder(bases['text'], cache=True, prefix='the ')(texts), together
    )


@pytest.mark.parametrize('tuning', ['frozen', 'lora', 'full'])
def test_checkpoints_hold_what_was_trained_and_export_merges_it(bases, streets, tuning):
    options = {
        'model.backbone': dict(name=bases['vision'], tuning=tuning, channels=4),
        'model.decode_head': dict(in_channels=[4] * 4, channels=4),
        'train_dataloader.num_workers': 0,
        'train_dataloader.dataset.split': None,
        'train_dataloader.dataset.pipeline.2.scale': (128, 64),
        'model.data_preprocessor.size': (64, 128),
        'model.test_cfg': dict(crop_size=(64, 96), stride=(32, 32)),
        'test_dataloader.dataset.pipeline.1.scale': (128, 64),
        'test_dataloader.num_workers': 0,
        'optim_wrapper.optimizer.lr': 0.05,
    }
    config = read_config('mad/dinov2_gta2cbm', options)
    flags = dict(data_root=streets, targets=['cityscapes'], work_dir='run')
    results = train(config, steps=3, seed=0, **flags)
    saved = weights('run')
    kept = [key for key in saved if key.startswith('backbone.base.')]
    assert {'lora_' in key for key in kept} == dict(frozen=set(), lora={True}, full={False})[tuning]
    assert all(saved[key].any() for key in kept if 'lora_B' in key)
    assert bases['vision'].encode() in bytes(saved['backbone.origin'].tolist())
    assert test(config, 'run/iter_3.pth', **flags)['domains'] == results['domains']

    plain, checkpoint, *_ = export(config, 'run/iter_3.pth', 'plain', onnx=tuning == 'lora')
    merged, trained = (
        load_model(read_config(plain), checkpoint)[0],
        load_model(config, 'run/iter_3.pth')[0],
    )
    assert not any('lora' in name for name, _ in merged.named_parameters())
    images = torch.randn(1, 3, 45, 61)
    assert_close(merged(images), trained(images), atol=1e-4, rtol=1e-4)
    with pytest.raises(UserError, match='has other weights'):
        test(config, 'run/iter_3.pth', **flags, cfg_options={'model.backbone.name': bases['other']})


@pytest.mark.parametrize(('task', 'model'), [('images', 'dinov2'), ('text', 'encoder')])
def test_init_starts_a_classifier_from_them(bases, task, model):
    source, target = (write_domain(task, Path(name), 10, shifted=False) for name in 'ab')
    path = init('own.py', task=task, model=model, source=source, targets=[target])
    options = {'model.backbone.name': bases['vision'], 'model.head.in_channels': 32}
    if task == 'text':
        options = {'model.backbone.name': bases['text'], 'model.head.in_channels': 16}
        options['model.neck.num_features'] = 16
    config = dumped(read_config(path, options))
    confusion = train(config, steps=4, seed=0, work_dir='run')['domains']['b']['confusion']
    answers = list(predict(config, next(Path('run').glob('best*')), target).values())
    assert answers.count(read_config(config).classes[0]) == sum(row[0] for row in confusion)
