"""Small programs that use skorch, torchdiffeq, torchmetrics, Lightning and safetensors."""

import pickle

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def case_safetensors():
    from safetensors import safe_open
    from safetensors.torch import load_model, save_model

    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Linear(2, 2))
    model[2].weight = nn.Parameter(model[2].weight.detach().bfloat16())
    model[1].weight = model[0].weight
    save_model(model, path := "model")
    nn.init.zeros_(model[0].weight)
    load_model(model, path)
    with safe_open(path, framework="pt") as file:
        rows = [file.get_tensor("0.bias"), file.get_slice("2.weight")[1], model[1].weight[0]]
        return [len(file.keys()), *(x for row in rows for x in row.tolist())]


def case_torchdiffeq():
    from torchdiffeq import odeint, odeint_adjoint

    class Field(nn.Linear):
        def forward(self, t, y):
            return super().forward(y).tanh()

    results = []
    for solve, method in ((odeint, "dopri5"), (odeint, "rk4"), (odeint_adjoint, "dopri5")):
        field = Field(2, 2).double()
        path = solve(field, torch.ones(2).double(), torch.linspace(0, 1, 3).double(), method=method)
        path.sum().backward()
        results += [path, field.bias.grad]
    return results


def case_skorch():
    from sklearn.model_selection import GridSearchCV
    from skorch import NeuralNetClassifier

    x = torch.randn(40, 4)
    model = nn.Sequential(nn.Linear(4, 2), nn.Softmax(-1))
    net = NeuralNetClassifier(model, max_epochs=2, batch_size=8, iterator_train__shuffle=True)
    search = GridSearchCV(net, {"lr": [0.01, 1]}, cv=2, error_score="raise")
    net = search.fit(x.numpy(), (x[:, 0] > 0).long().numpy()).best_estimator_
    return search.best_score_, pickle.loads(pickle.dumps(net)).predict_proba(x.numpy())


def case_torchmetrics():
    import torchmetrics as tm

    scores, labels = torch.randn(30, 3).softmax(1), torch.randint(3, (30,))
    kinds = tm.Accuracy, tm.F1Score, tm.AUROC, tm.AveragePrecision, tm.CalibrationError
    metrics = tm.MetricCollection([kind(task="multiclass", num_classes=3) for kind in kinds])
    metrics.to("cpu")(scores[:20], labels[:20])
    metrics.update(scores[20:], labels[20:])
    pairwise = tm.MeanSquaredError, tm.R2Score, tm.PearsonCorrCoef, tm.SpearmanCorrCoef
    errors = [kind()(scores[:, 0], scores[:, 1]) for kind in pairwise]
    similarity = tm.image.StructuralSimilarityIndexMeasure()(*torch.rand(2, 1, 3, 16, 16))
    return metrics.clone().compute(), errors, similarity


def case_lightning():
    import lightning as pl

    class Model(pl.LightningModule):
        def __init__(self, lr=0.1):
            super().__init__()
            self.save_hyperparameters()
            self.layer, self.example_input_array = nn.Linear(4, 1), torch.ones(1, 4)

        def forward(self, x):
            return self.layer(x)

        def training_step(self, batch):
            return nn.functional.mse_loss(self(batch[0]), batch[1])

        def validation_step(self, batch):
            self.log("loss", self.training_step(batch))

        test_step = validation_step

        def configure_optimizers(self):
            optimizer = torch.optim.Adam(self.parameters(), self.hparams.lr)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1)]

    data = DataLoader(TensorDataset(torch.randn(16, 4), torch.randn(16, 1)), 4, shuffle=True)
    options = {"accelerator": "cpu", "gradient_clip_val": 1.0, "accumulate_grad_batches": 2}
    (trainer := pl.Trainer(max_epochs=1, **options)).fit(Model(), data, data)
    path = trainer.checkpoint_callback.best_model_path
    model = Model.load_from_checkpoint(path)
    (trainer := pl.Trainer(max_epochs=2, **options)).fit(model, data, data, ckpt_path=path)
    return model.layer.weight, trainer.test(model, data), trainer.predict(model, [torch.eye(4)])
