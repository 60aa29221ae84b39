"""Configs that use MMSeg's own datasets, loaders and heads get true scores and clear errors."""

import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from mad_mm import UserError
from mad_mm.apis import check, export, predict, test, train
from tests.helpers import PIPELINE, discs, dumped, save, stock_project


@pytest.fixture(autouse=True)
def data():
    discs('data/train', 6)
    discs('data/val', 3)


def prefix(folder):
    return dict(img_path=f'{folder}/images', seg_map_path=f'{folder}/labels')


@pytest.mark.parametrize(
    ('folder', 'role', 'rule'),
    [('val', None, 'source_val'), ('night', None, 'oracle'), ('val', 'target', 'oracle')],
)
def test_validation_on_a_target_in_the_same_root_is_an_oracle(folder, role, rule):
    shutil.copytree('data/val', 'data/night')
    config = stock_project(1, **{'default_hooks.checkpoint.save_best': 'mIoU'})
    for loader in (config.val_dataloader, config.test_dataloader):
        loader.dataset.data_prefix = prefix(folder)
    if role:
        part = dict(config.test_dataloader.dataset, role=role, domain='far')
        config.test_dataloader.dataset = dict(
            type='mad_mm.Domains', pipeline=part.pop('pipeline'), datasets=[part]
        )
    results = train(config)
    [domain] = results['domains'].values()
    assert (results['selection'], domain['role'] == 'target') == (rule, rule == 'oracle')


@pytest.mark.parametrize('order', [1, -1])
@pytest.mark.parametrize('own_lists', [False, True])
def test_a_source_of_several_folders_has_the_union_of_their_classes(order, own_lists):
    classes = ['ground', 'disc', 'ring', 'unseen']
    discs('far', 4, values=(0, 1))
    for number in (1, 2, 3):
        save(f'far/labels/0{number}.png', np.full((64, 96), number, np.uint8))
    reader = dict(type='mad_mm.SegFolderDataset', classes=classes, pipeline=PIPELINE)
    parts = [
        dict(reader, data_root=f'data/{folder}')
        | (dict(classes=['ground', name]) if own_lists else dict(label_map={0: 'ground', 1: name}))
        for folder, name in (('train', 'disc'), ('val', 'ring'))
    ]
    config = stock_project(1, val_dataloader=None, val_cfg=None, val_evaluator=None)
    config.model.decode_head.num_classes = 4
    config.train_dataloader.sampler = dict(type='mad_mm.ClassBalancedSampler')
    config.train_dataloader.dataset = dict(type='ConcatDataset', datasets=parts[::order])
    config.test_dataloader.dataset = dict(reader, data_root='far')
    results = train(config)
    assert list(results['domains']['far']['per_class']) == ['ground', 'disc', 'ring']
    assert results['training']['source']['samples'] == 9
    assert test(config, 'run/iter_1.pth')['domains'] == results['domains']


def test_one_channel_needs_a_sigmoid_and_keeps_its_score_under_tta():
    config = stock_project(30, **{'model.decode_head': dict(out_channels=1, threshold=0.5)})
    with pytest.raises(UserError, match='use_sigmoid=True'):
        train(config)
    config.model.decode_head.type = 'mad_mm.FusedFCNHead'
    views = [[dict(type='RandomFlip', prob=p) for p in (0.0, 1.0)], PIPELINE[1:2], PIPELINE[2:]]
    config.tta_pipeline = [PIPELINE[0], dict(type='TestTimeAug', transforms=views)]
    config.tta_model = dict(type='SegTTAModel')
    plain = train(config)['domains']['data']['mIoU']
    assert test(config, 'run/iter_30.pth', tta=True)['domains']['data']['mIoU'] > plain - 2 > 75


@pytest.mark.parametrize('bands', [1, 4])
def test_predict_check_and_onnx_use_the_configs_loader(bands):
    for path in Path('data').glob('*/images/*.png'):
        red = np.array(Image.open(path))[..., :1].astype(np.uint16)  # All in the low byte.
        cv2.imwrite(str(path), np.dstack([np.full_like(red, 90)] * (bands - 1) + [red]))
    config = stock_project(30, **{'model.backbone.in_channels': bands})
    config.model.data_preprocessor.update(mean=None, std=None, bgr_to_rgb=False)
    for use in ('train', 'val', 'test'):
        config[f'{use}_dataloader'].dataset.pipeline[0].update(
            color_type='unchanged', to_float32=True
        )
    assert train(config)['domains']['data']['mIoU'] > 70
    test(config, 'run/iter_30.pth', out='scored')
    onnx = pytest.importorskip('torch').__version__ >= '2.6'
    exported = export('run/my_pspnet.py', 'run/iter_30.pth', 'export', onnx=onnx, size=(64, 96))
    for model in ((config, 'run/iter_30.pth'), exported[:2]):
        for source, mask in predict(*model, 'data/val/images', 'out').items():
            expected = np.array(Image.open(Path('scored/data', Path(source).name)))
            assert expected.any() and (expected == Image.open(mask)).all()
    picture = np.array(check(config)['data val'].pictures[0][1])
    assert bands == 4 or np.ptp(picture) > 100
    if onnx:
        import onnxruntime

        session = onnxruntime.InferenceSession(exported[2])
        assert session.get_inputs()[0].shape[1] == bands
        assert 'unchanged' in session.get_modelmeta().custom_metadata_map['loader']


def empty(config):
    shutil.rmtree('data/val/images')
    os.mkdir('data/val/images')


def smaller_mask(part):
    return lambda config: save(f'data/{part}/labels/01.png', np.zeros((48, 72), np.uint8))


def lone_sample(config):
    config.model.decode_head.type, config.train_dataloader.batch_size = 'PSPHead', 1
    del config.model.decode_head.num_convs


@pytest.mark.parametrize('kind', ['BaseSegDataset', 'ChaseDB1Dataset'])
@pytest.mark.parametrize(
    ('spoil', 'message'),
    [
        (empty, 'val/images: no samples'),
        (lambda config: shutil.rmtree('data/train/images'), 'train/images: no samples'),
        (lambda config: os.remove('data/val/labels/01.png'), '01.png: cannot be read'),
        (smaller_mask('train'), 'train/labels/01.png: is 72×48, and its image is 96×64'),
        (smaller_mask('val'), 'val/labels/01.png: is 72×48, and its image is 96×64'),
        (lone_sample, 'batch_size to 2 or more'),
    ],
)
def test_faults_are_named(kind, spoil, message, capsys):
    config = stock_project()
    for use in ('train', 'val', 'test') if kind != 'BaseSegDataset' else ():
        config[f'{use}_dataloader'].dataset.update(type=kind, seg_map_suffix='.png', metainfo=None)
    spoil(config)
    with pytest.raises(UserError, match=message):
        train(config)
    if spoil is not lone_sample:
        with pytest.raises(UserError, match='fault'):
            check(config)
        assert message in capsys.readouterr().out


def test_a_training_pipeline_that_resizes_both_takes_masks_of_another_size():
    smaller_mask('train')(None)
    config = stock_project(1)
    config.train_dataloader.dataset.pipeline.insert(2, dict(type='Resize', scale=(96, 64)))
    assert train(config)['training']['source']['samples'] == 6


OWN_HEAD = """
from mmseg.models import FCNHead
from mmseg.registry import MODELS

@MODELS.register_module(force=True)
class BuggyHead(FCNHead):
    def __init__(self, in_channels, in_index, channels, num_classes, norm_cfg,
                 dropout_ratio, num_convs):
        channels + 'wide'
"""


def test_an_error_in_a_users_component_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(sys, 'path', list(sys.path))
    Path('buggy.py').write_text(OWN_HEAD)
    options = {'model.decode_head.type': 'BuggyHead', 'custom_imports.imports': ['buggy']}
    config = dumped(stock_project(**options))
    with pytest.raises(TypeError, match='unsupported operand'):
        train(config)
    with pytest.raises(UserError, match="unexpected keyword argument 'width'"):
        train(config, cfg_options={'model.decode_head.width': 1})
