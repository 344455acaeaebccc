{
  # CMakeLists.txt describes the build. This lets `node-gyp rebuild` start it.
  "targets": [
    {
      "target_name": "dochop",
      "type": "none",
      "actions": [
        {
          "action_name": "cmake",
          "inputs": [],
          "outputs": ["build/cmake/always"],
          "action": ["npm", "run", "install"]
        }
      ]
    }
  ]
}
