# From the top of the checkout:
#   docker build -f slurm/Dockerfile -t nep_train .
#   enroot import -o nep_train.sqsh dockerd://nep_train
# Under Docker itself, NCCL needs --shm-size=1g --ulimit memlock=-1.

# NVIDIA's development image has nvcc and NCCL.
FROM nvidia/cuda:12.6.3-devel-ubuntu24.04
COPY . /source
RUN cd /source && rm -rf build && scripts/setup && scripts/build -DNEP_CUDA=ON \
    && cmake --install build --prefix /usr/local && cd / && rm -rf /source
