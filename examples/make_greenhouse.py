"""Write greenhouse.csv: an invented trial of 800 tomato plants, whose true graph is known."""

from pathlib import Path

import numpy as np
import pandas as pd

N = 800


def greenhouse(seed=0):
    rng = np.random.default_rng(seed)

    def noise(size):
        return rng.normal(0, size, N)

    variety = rng.choice(["beefsteak", "cherry", "plum"], N)
    cherry, plum = variety == "cherry", variety == "plum"
    fertilised = rng.random(N) < 0.5
    sunlight = 8 + noise(1.5)  # hours a day
    irrigation = 1500 + noise(300)  # ml a day
    temperature = 13 + 1.2 * sunlight + noise(1.6)  # °C
    moisture = 35 + 0.015 * irrigation - 1.1 * temperature + noise(3)  # % of the soil
    aphids = rng.poisson(np.exp(2.3 + 0.08 * (temperature - 22.6)))
    leaf_area = 500 + 220 * sunlight + 60 * moisture + 550 * fertilised + noise(400)  # cm²
    sugar = 7.5 + 1.8 * cherry + 0.6 * plum - 0.07 * moisture + noise(0.5)  # °Brix
    harvest = 1.5 + 0.0008 * leaf_area - 0.07 * aphids - 1.1 * cherry - 0.5 * plum + noise(0.4)

    return pd.DataFrame(
        {
            "variety": variety,
            "fertilised": np.where(fertilised, "yes", "no"),
            "sunlight": sunlight.round(1),
            "irrigation": irrigation.round(1),
            "temperature": temperature.round(1),
            "moisture": moisture.round(1),
            "aphids": aphids,
            "leaf_area": leaf_area.round(1),
            "sugar": np.where(rng.random(N) < 0.02, np.nan, sugar.round(2)),  # A few went untested.
            "harvest": harvest.round(2),  # kg
        }
    )


if __name__ == "__main__":
    greenhouse().to_csv(Path(__file__).with_name("greenhouse.csv"), index=False)
