"""MAD in a plain PyTorch loop. It needs no OpenMMLab package."""

import torch
import torch.nn.functional as F

from mad_mm.nn import MADLinear


def draw(count, noise):
    """Return points around four centres, and their classes."""
    labels = torch.randint(4, (count,))
    return 3 * F.one_hot(labels, 16) + noise * torch.randn(count, 16), labels


torch.manual_seed(0)
extractor = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.ReLU())
classifier = MADLinear(64, num_classes=4)
optimizer = torch.optim.Adam([*extractor.parameters(), *classifier.parameters()], lr=3e-3)

steps = 300
for step in range(steps):
    inputs, labels = draw(64, noise=0.5)
    losses = classifier.loss(
        extractor(inputs),
        lambda logits, labels=labels: F.cross_entropy(logits, labels),
        stage=1 if step / steps < 0.06 else 2,
    )
    optimizer.zero_grad()
    sum(losses.values()).backward()
    optimizer.step()

inputs, labels = draw(1000, noise=1.0)
predicted = classifier(extractor(inputs)).argmax(1)  # The general branch alone.
print(f'Accuracy on noisier points: {(predicted == labels).float().mean():.1%}')
