#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

extern "C" {
#include "engine/tokenize/sentencepiece.h"
}

struct Pieces : sentencepiece::SentencePieceProcessor {
};

namespace
{

/* The namespace of this type differs between releases of the library. */
using Status = decltype(std::declval<const sentencepiece::SentenceIterator &>().status());

class Sentences : public sentencepiece::SentenceIterator
{
  public:
    Sentences(const char *const *first, size_t count) : at(first), end(first + count)
    {
    }
    bool done() const override
    {
        return at == end;
    }
    void Next() override
    {
        at++;
    }
    const std::string &value() const override
    {
        return current = *at;
    }
    Status status() const override
    {
        return {};
    }

  private:
    const char *const *at, *const *end;
    mutable std::string current;
};

template <typename Sequence> bool give(PiecesSink sink, const Sequence &items)
{
    sink.take(sink.context, items.data(), items.size() * sizeof items[0]);
    return true;
}

/* No exception may reach C. */
template <typename Work> auto guarded(Work work) -> decltype(work())
{
    try {
        return work();
    } catch (const std::exception &) {
        return {};
    }
}

using Options = std::unordered_map<std::string, std::string>;

bool train_model(Sentences iterator, int size, Options options, std::string *bytes,
                 PiecesSink reason)
{
    options.insert({{"model_type", "bpe"},
                    {"character_coverage", "1"},
                    {"hard_vocab_limit", "false"},
                    {"num_threads", "1"},
                    {"minloglevel", "2"},
                    {"vocab_size", std::to_string(size)}});
    auto status = sentencepiece::SentencePieceTrainer::Train(options, &iterator, bytes);
    if (!status.ok())
        give(reason, std::string(status.message()));
    return status.ok();
}

bool train(const char *const *sentences, size_t count, int size, PiecesSink model,
           PiecesSink reason)
{
    return guarded([&] {
        std::string bytes;
        return train_model({sentences, count}, size, {}, &bytes, reason) && give(model, bytes);
    });
}

bool learn_pieces(const char *const *sentences, size_t count, int size, PiecesSink sink,
                  PiecesSink reason)
{
    return guarded([&] {
        const Options verbatim = {{"normalization_rule_name", "identity"},
                                  {"add_dummy_prefix", "false"},
                                  {"remove_extra_whitespaces", "false"}};
        std::string bytes;
        Pieces pieces;
        bool ok = train_model({sentences, count}, size, verbatim, &bytes, reason) &&
                  pieces.LoadFromSerializedProto(bytes).ok();
        for (int id = 0; ok && id < pieces.GetPieceSize(); id++)
            if (!pieces.IsUnknown(id) && !pieces.IsControl(id))
                give(sink, std::string(pieces.IdToPiece(id)) + '\0');
        return ok;
    });
}

Pieces *open_model(const char *model, size_t length, PiecesShape *shape)
{
    return guarded([&]() -> Pieces * {
        auto pieces = std::make_unique<Pieces>();
        if (!pieces->LoadFromSerializedProto({model, length}).ok())
            return nullptr;
        *shape = {pieces->GetPieceSize(), pieces->unk_id(), pieces->bos_id(), pieces->eos_id()};
        return pieces.release();
    });
}

bool encode(const Pieces *pieces, const char *text, PiecesSink sink)
{
    return guarded([&] {
        std::vector<int> ids;
        return pieces->Encode(text, &ids).ok() && give(sink, ids);
    });
}

bool decode(const Pieces *pieces, const int32_t *ids, size_t count, PiecesSink sink)
{
    return guarded([&] {
        std::string text;
        return pieces->Decode(std::vector<int>(ids, ids + count), &text).ok() && give(sink, text);
    });
}

void close_model(Pieces *pieces)
{
    delete pieces;
}

} // namespace

MODULE_EXPORT const PiecesModule stoker_module = {{PACKAGE_VERSION, sizeof(PiecesModule)},
                                                  train,
                                                  learn_pieces,
                                                  open_model,
                                                  encode,
                                                  decode,
                                                  close_model};
