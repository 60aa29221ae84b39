import shutil
from pathlib import Path

import numpy as np
import pytest
from cityscapesscripts.helpers.labels import trainId2label
from PIL import Image

from mad_mm import UserError
from mad_mm.apis import predict, test
from mad_mm.cli import main
from tests.helpers import save


def pixels(path):
    return np.asarray(Image.open(path))


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob('*.png'))


def test_masks_are_the_ones_that_are_scored(streets, trained):
    images = str(streets / 'cityscapes/leftImg8bit/val')
    test(*trained, work_dir='w', out='scored')
    predict(*trained, images, 'a')
    assert main(['predict', *trained, images, '--out', 'b', '--label-ids']) == 0
    assert written('a/masks') == written('a/overlays') == written(images) != []
    to_label_id = np.array([trainId2label[index].id for index in range(19)])
    for name in written(images):
        mask = pixels(f'a/masks/{name}')
        assert (mask == pixels(f'scored/cityscapes/{name}')).all() and len(np.unique(mask)) > 1
        assert (pixels(f'b/masks/{name}') == to_label_id[mask]).all()


def test_no_two_inputs_share_an_output(trained):
    image = np.zeros((32, 48, 3), np.uint8)
    for name in ('one/a.png', 'one/a.JPG', 'one/é 1.v2.png', 'one/b.png', 'two/b.png', 'c.png'):
        save(name, image)
    Path('one/._a.png').write_bytes(b'litter')
    for _ in range(2):  # The second run replaces what the first one wrote.
        predict(*trained, ['one', 'two', 'c.png', 'one/b.png'], 'out')
    expected = ['a.JPG', 'a.png', 'c', 'one/b.png', 'two/b.png', 'é 1.v2']
    assert written('out/masks') == [f'{name}.png' for name in expected]


def test_a_rotated_photo_gets_an_upright_mask(streets, trained):
    image, exif = Image.open(streets / 'gta5/images/00001.png'), Image.Exif()
    exif[0x0112] = 6
    save('in/upright.png', image)
    save('in/rotated.png', image.rotate(90, expand=True), exif=exif)
    predict(*trained, 'in', 'out')
    assert (pixels('out/masks/rotated.png') == pixels('out/masks/upright.png')).all()


def test_bad_input_is_refused_before_anything_is_written(streets, trained):
    shutil.copytree(streets / 'gta5/images', 'in')
    shutil.copytree(streets / 'gta5/labels', 'mine/masks')
    with pytest.raises(UserError, match='no earlier output'):
        predict(*trained, 'in', 'mine')
    with pytest.raises(UserError, match='no such file'):
        predict(*trained, 'absent', 'out')
    with pytest.raises(UserError, match='past the limit'):
        predict(*trained, 'in', 'out', max_megapixels=0.001)
    Path('in/z.png').touch()
    with pytest.raises(UserError, match='z.png: is empty'):
        predict(*trained, 'in', 'out')
    assert not Path('out').exists()
