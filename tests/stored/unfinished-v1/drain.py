def drain(Power):
    return {"force_world": [Power, 0, 0], "energy_rate": -Power}
