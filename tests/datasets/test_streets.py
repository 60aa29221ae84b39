import numpy as np
import pytest
from cityscapesscripts.helpers.labels import labels as official
from PIL import Image

from mad_mm import UserError
from mad_mm.datasets import (
    CamVidDataset,
    CityscapesDataset,
    Domains,
    GTA5Dataset,
    IDDADataset,
    KITTIDataset,
)
from mad_mm.datasets.street_classes import CLASSES
from tests.helpers import PIPELINE, save

OFFICIAL = [label for label in official if label.id >= 0]
IDS = np.array([[label.id for label in OFFICIAL]] * 2, np.uint8)
TRAIN_IDS = np.array([[label.trainId for label in OFFICIAL]] * 2, np.uint8)
IMAGE = np.zeros((*IDS.shape, 3), np.uint8)


def masks(dataset):
    return [dataset[i]['data_samples'].gt_sem_seg.data[0].tolist() for i in range(len(dataset))]


def test_class_names_are_the_official_ones():
    assert list(CLASSES) == [label.name for label in OFFICIAL if label.trainId != 255]


def test_gta5_reads_palette_indices_beside_prepared_files():
    label = Image.fromarray(np.where(IDS == 0, 34, IDS).astype(np.uint8))
    label.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    for name in ('00001', '00002'):
        save(f'gta5/images/{name}.png', IMAGE)
    save('gta5/labels/00001.png', label)
    save('gta5/labels/00001_labelTrainIds.png', IDS * 0)
    save('gta5/labels/00002_labelTrainIds.png', TRAIN_IDS)
    assert masks(GTA5Dataset(data_root='gta5', pipeline=PIPELINE)) == [TRAIN_IDS.tolist()] * 2


@pytest.mark.parametrize('kinds', [['labelIds'], ['labelTrainIds'], ['labelIds', 'labelTrainIds']])
def test_cityscapes_as_downloaded_or_prepared(kinds):
    name = 'val/ulm/ulm_000000_000019'
    save(f'c/leftImg8bit/{name}_leftImg8bit.png', IMAGE)
    save(f'c/gtFine/{name}_gtFine_color.png', IMAGE)
    save(f'c/gtFine/{name}_gtFine_instanceIds.png', IDS.astype(np.uint16) * 1000)
    for kind in kinds:
        save(f'c/gtFine/{name}_gtFine_{kind}.png', IDS if kind == 'labelIds' else TRAIN_IDS)
    assert masks(CityscapesDataset(data_root='c', pipeline=PIPELINE)) == [TRAIN_IDS.tolist()]
    with pytest.raises(UserError, match='no labelled split'):
        CityscapesDataset(data_root='c', split='test')


def test_kitti_from_colours_or_ids():
    save('k/training/image_2/0.jpg', IMAGE)
    save('k/training/semantic_rgb/0.png', np.uint8([[label.color for label in OFFICIAL]] * 2))
    expected = np.where(IDS == 18, 5, TRAIN_IDS)  # A group of poles has the colour of a pole.
    assert masks(KITTIDataset(data_root='k', pipeline=PIPELINE)) == [expected.tolist()]
    save('k/training/semantic/0.png', IDS)
    assert masks(KITTIDataset(data_root='k', pipeline=PIPELINE)) == [TRAIN_IDS.tolist()]


def test_camvid_ids():
    save('v/test/a.png', IMAGE[:, :12])
    save('v/testannot/a.png', IDS[:, :12])
    expected = [10, 2, 5, 0, 1, 8, 7, 4, 13, 11, 12, 255]
    assert masks(CamVidDataset(data_root='v', pipeline=PIPELINE)) == [[expected] * 2]


def test_a_known_dataset_is_matched_to_other_classes_by_name():
    save('g/images/1.png', IMAGE)
    save('g/labels/1.png', IDS)
    rename = {'car': 'vehicle', 'bus': 'vehicle'}
    dataset = GTA5Dataset(
        data_root='g', classes=['vehicle', 'road', 'cow'], rename=rename, pipeline=PIPELINE
    )
    assert masks(dataset)[0][0] == [{26: 0, 28: 0, 7: 1}.get(i, 255) for i in IDS[0]]
    assert dataset.metainfo['absent'] == ['cow']


def test_each_sample_carries_its_domain(streets):
    dataset = Domains(
        datasets=[
            dict(type='mad_mm.GTA5Dataset', data_root=str(streets / 'gta5'), indices=2),
            dict(type='mad_mm.CityscapesDataset', data_root=str(streets / 'cityscapes')),
        ],
        pipeline=PIPELINE,
    )
    domains = [dataset[i]['data_samples'].domain for i in range(len(dataset))]
    assert domains == ['gta5'] * 2 + ['cityscapes'] * 5


def test_the_real_files(real_data):
    def read(reader, **options):
        return reader(data_root=str(real_data / reader.FOLDER), pipeline=PIPELINE, **options)

    sizes = [
        read(IDDADataset, split='train'),
        *map(read, (IDDADataset, KITTIDataset, CamVidDataset)),
    ]
    assert list(map(len, sizes)) == [600, 120, 200, 233]
    raw = np.asarray(Image.open(real_data / 'gta5/labels/00001.png'))
    expected = np.append(TRAIN_IDS[0], 255)[raw]
    assert (read(GTA5Dataset)[0]['data_samples'].gt_sem_seg.data[0].numpy() == expected).all()
