#include "../models.hpp"
#include "train_on_noise.hpp"

int main() {
  return train_on_noise<224, 3>([](auto image) { return models::resnet18(image); });
}
