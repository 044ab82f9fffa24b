/// Making the tensors of a training checkpoint the weights of a model.
#pragma once

#include <tenfold/convert.h>

#include "convert/model.h"

namespace tenfold {

/// Gives the tensors the names that the model's library looks for, and throws if they do not fit
/// the model. They are checked against its config if its family is known, and otherwise against the
/// weights in its folder.
Archive fit_to_model(Archive tensors, const ModelSource& model, const ConvertOptions& options);

}  // namespace tenfold
